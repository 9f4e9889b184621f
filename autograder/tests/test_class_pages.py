"""report.html and feedback.html, in a real browser."""

import shutil

import pytest

from autograder.tests.conftest import GradeBook, Lab

MARKUP = "</script><!--</pre><img src=x onerror=document.title=1><script>document.title=1</script>"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("pages"))
    book, right = GradeBook(lab, lab.copy_course()), lab.files(light=True)
    short = right | {lab.metrics: right[lab.metrics].replace("- n + 1)", "- n)")}
    broken = lab.files({"3.3": f"raise ValueError({MARKUP!r})", "1.4": "return 'hush'"}, light=True)
    uploads = {"Zoë Núñez": right, "bo": short, "cy": short, "<img src=x>": broken, "di": {"a": ""}}
    (book.course / "policy.toml").write_text('[transformer.tasks."1.4"]\nvisibility = "hidden"')
    book.grade(*(lab.tree(files, name) for name, files in uploads.items()))
    return book.out


@pytest.fixture
def visit():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser, requests, errors = playwright.chromium.launch(executable_path=chromium), [], []

        def visit(path, **options):
            page = browser.new_page(**options)
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", errors.append)
            page.goto(path.as_uri())
            return page

        yield visit
    assert not errors and all(url.endswith(".html") for url in requests)


def names(page):
    return page.locator("#students tbody tr:visible a").all_inner_texts()


def test_a_ta_sorts_filters_and_answers_a_regrade_request_by_keyboard(out, visit):
    page = visit(out / "report.html")
    assert sum(map(int, page.locator("#scores .count").all_inner_texts())) == 5
    page.click("#causes summary")
    assert page.locator("#causes details[open] a").all_inner_texts() == ["bo", "cy"]
    page.click("#causes details[open] button")
    assert names(page) == ["bo", "cy"]
    page.click("#clear")
    page.click("#students th:has-text('Total') button")
    assert (names(page)[0], names(page)[-1]) == ("di", "Zoë Núñez")
    page.fill("[name=least]", "35")
    assert names(page) == ["Zoë Núñez"]
    page.click("#clear")
    page.select_option("[name=status]", "refused")
    assert names(page) == ["di"]
    page.click("#clear")
    page.select_option("[name=task]", label="3.3 F1")
    assert names(page) == ["<img src=x>", "di"]
    page.click("#clear")

    page.keyboard.press("/")
    page.keyboard.type("zoe nunez")
    assert names(page) == ["Zoë Núñez"]
    page.fill("#search", "valueerror")
    page.keyboard.press("Enter")
    task = page.locator("dialog .task", has_text="3.3 F1")
    assert MARKUP in task.locator(".cause").inner_text()
    assert "raise ValueError(" in task.locator("mark").inner_text()
    assert "def compute_f1_score" in task.inner_text() and "compute_bleu" not in task.inner_text()
    assert page.locator("img").count() == 0 and page.title() == Lab.assignment.title
    page.keyboard.press("Escape")
    page.wait_for_function("() => document.activeElement.textContent === '<img src=x>'")


def test_both_pages_fit_a_phone_and_follow_dark_mode(out, visit):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    for path in (out / "report.html", out / "-img src=x-/feedback.html"):
        page = visit(path, **phone)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
        assert page.locator("img").count() == 0 and page.title() != "1"


def test_feedback_has_the_students_causes_and_nothing_hidden_or_of_others(out):
    feedback = (out / "-img src=x-/feedback.html").read_text()
    assert "ValueError" in feedback and "3.3 F1" in feedback
    assert "1.4" not in feedback.partition("All of the code")[0].partition("<main>")[2]
    assert "1.4 Tokenizer" in (out / "report.html").read_text()
    assert (
        "Zoë" not in feedback and "def pad_sequences" not in (out / "di/feedback.html").read_text()
    )
