const byId = (id) => document.getElementById(id);
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const form = byId("filters"), dialog = byId("student"), body = byId("students").tBodies[0];
const headings = [...byId("students").tHead.rows[0].cells];
const causes = [...byId("causes").querySelectorAll(".text")].map((node) => node.textContent);
const students = [...body.rows].map((row) => {
  const made = row.dataset.causes.split(" ").filter(Boolean);
  return {
    row,
    made,
    statuses: row.cells[2].textContent.split(", "),
    text: plain([row.cells[0].textContent, row.dataset.more, ...made.map((n) => causes[n])].join(" ")),
    values: [...row.cells].map((cell, column) =>
      headings[column].classList.contains("number") ? parseFloat(cell.textContent) : cell.textContent),
  };
});
const collator = new Intl.Collator(undefined, { numeric: true });
let order = { column: 0, sign: 1 }, shown = students, current;

function filter() {
  const { search, status, task, cause, least, most } = form.elements;
  const words = plain(search.value).split(/\s+/);
  for (const { row, made, statuses, text, values } of students) {
    row.hidden = !(
      words.every((word) => text.includes(word)) &&
      (!status.value || statuses.includes(status.value)) &&
      (!task.value || row.cells[task.value].classList.contains("short")) &&
      (!cause.value || made.includes(cause.value)) &&
      (!least.value || values[1] >= least.valueAsNumber) &&
      (!most.value || values[1] <= most.valueAsNumber)
    );
  }
  shown = students.filter(({ row }) => !row.hidden);
  byId("shown").textContent = `${shown.length} of ${students.length}`;
  // On a narrow screen, only the task that is filtered or sorted by has a column.
  for (const cell of byId("students").querySelectorAll(".chosen")) cell.classList.remove("chosen");
  for (const row of byId("students").rows) row.cells[task.value || order.column].classList.add("chosen");
}

function sort(column, sign) {
  order = { column, sign };
  const unknown = (student) => Number.isNaN(student.values[column]);
  students.sort((a, b) => {
    const [x, y] = [a.values[column], b.values[column]];
    const gap = typeof x === "string" ? collator.compare(x, y) : x - y;
    return unknown(a) - unknown(b) || sign * gap || a.row.dataset.index - b.row.dataset.index;
  });
  body.replaceChildren(...students.map(({ row }) => row));
  headings.forEach((cell, n) => (cell.ariaSort = n !== column ? null : sign > 0 ? "ascending" : "descending"));
  form.elements.order.value = `${column} ${sign}`;
  filter();
}

function open(student) {
  current = student;
  const { row } = student, place = shown.indexOf(student);
  byId("who").textContent = row.querySelector("a").textContent;
  byId("about").textContent = [row.querySelector("small").textContent, row.cells[2].textContent, row.dataset.note]
    .map((text) => text.trim()).filter(Boolean).join(" · ");
  byId("work").innerHTML = byId(row.dataset.detail)?.textContent ?? "";
  byId("feedback").hidden = !row.dataset.feedback;
  byId("feedback").href = "./" + row.dataset.feedback.split("/").map(encodeURIComponent).join("/");
  byId("previous").ariaDisabled = place <= 0;
  byId("next").ariaDisabled = place < 0 || place === shown.length - 1;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function step(by) {
  const place = shown.indexOf(current);
  if (place >= 0 && shown[place + by]) open(shown[place + by]);
}

const linked = (hash) => students.find(({ row }) => `#student-${row.dataset.index}` === hash);
document.addEventListener("click", (event) => {
  const student = linked(event.target.closest("a")?.getAttribute("href"));
  if (student) {
    event.preventDefault();
    open(student);
  }
});
headings.forEach((cell, column) =>
  cell.querySelector("button").addEventListener("click", () => sort(column, order.column === column ? -order.sign : 1)));
for (const button of byId("causes").querySelectorAll("button")) {
  button.addEventListener("click", () => {
    form.reset();
    form.elements.cause.value = button.value;
    sort(order.column, order.sign);
    form.elements.cause.focus();
    form.scrollIntoView();
  });
}
form.addEventListener("input", ({ target }) =>
  target.name === "order" ? sort(...target.value.split(" ").map(Number)) : filter());
form.addEventListener("submit", (event) => event.preventDefault());
form.elements.search.addEventListener("keydown", ({ key }) => key === "Enter" && shown.length === 1 && setTimeout(open, 0, shown[0]));
byId("clear").addEventListener("click", () => (form.reset(), sort(0, 1)));
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => current.row.hidden || current.row.querySelector("a").focus());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !dialog.open && !event.target.closest("input")) {
    event.preventDefault();
    form.elements.search.focus();
  }
});
filter();
addEventListener("DOMContentLoaded", () => linked(location.hash) && open(linked(location.hash)));
