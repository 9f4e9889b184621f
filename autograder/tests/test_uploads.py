"""However an upload is packed, the same work gets the same score, or a clear refusal."""

import gzip
import py_compile
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from autograder import limits
from autograder.upload.modules import read_submission

RUBBISH = "raise SystemExit('this file must never run')\n"
LITTER = dict.fromkeys(
    [
        "__MACOSX/src/evaluation/._metrics.py",
        ".DS_Store",
        ".git/hooks/metrics.py",
        "src/evaluation/.ipynb_checkpoints/metrics-checkpoint.py",
        "env/pyvenv.cfg",
        "env/bin/metrics.py",
        "env/lib/python3.11/site-packages/keras/model.py",
        "data/metrics.py",
        "checkpoints/model.py",
        "tests/test_all.py",
        "conftest.py",
        "pytest.ini",
        "sitecustomize.py",
        "numpy.py",
        "results.json",
    ],
    RUBBISH,
)


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def flat(lab, files):
    return {Path(path).name: files[path] for path in lab.task_files.values()}


def changed(files, change):
    return {path: change(text) for path, text in files.items()}


def stencil(lab):
    return {path: text for path, text in lab.stencil().items() if path.endswith(".py")}


def archived(lab, files, form):
    made = shutil.make_archive(lab.folder / "src", form, lab.tree(files, "packed"))
    shutil.rmtree(lab.folder / "packed")
    return {Path(made).name: Path(made).read_bytes()}


def sparse_header():
    """One that promises a further block, and ends."""
    header = bytearray(tarfile.TarInfo("a").tobuf(tarfile.GNU_FORMAT))
    header[156], header[482], header[148:156] = ord(tarfile.GNUTYPE_SPARSE), 1, b" " * 8
    header[148:156] = b"%06o\0 " % sum(header)
    return bytes(header)


PACKINGS = {
    "stencil beside": lambda lab, files: files | under("student", stencil(lab)),
    "stencil on top": lambda lab, files: under("solved", files) | stencil(lab),
    "stencil beside six files": lambda lab, files: (
        flat(lab, files) | under("student", stencil(lab))
    ),
    "unrelated archives": lambda lab, files: (
        {path: files[path] for path in (lab.tokenizer, lab.metrics)}
        | archived(lab, {f"{n}.py": "" for n in range(600)}, "zip")
        | {"cut.tar": sparse_header()}
    ),
    "zip inside": lambda lab, files: archived(lab, files, "zip"),
    "tarball inside": lambda lab, files: archived(lab, files | LITTER, "gztar"),
    "tarball in a zip": lambda lab, files: archived(lab, archived(lab, files, "xztar"), "zip"),
    "archive beside the stencil": lambda lab, files: stencil(lab) | archived(lab, files, "tar"),
    "archive beside a broken one": lambda lab, files: {"a.zip": "?"} | archived(lab, files, "zip"),
    "older work in an archive": lambda lab, f: f | archived(lab, lab.files({"3.3": "1"}), "zip"),
    "a fix beside an archive": lambda lab, files: (
        {"metrics.py": files[lab.metrics]} | archived(lab, lab.files({"3.3": "1"}), "zip")
    ),
    "whole repository": lambda lab, files: under("student", files) | {"tests/x.py": RUBBISH},
    "inside src": lambda lab, files: {path[4:]: text for path, text in files.items()},
    "six files": flat,
    "wrapped": lambda lab, files: under("Zoë's work/hw 6", files),
    "six files wrapped": lambda lab, files: under("a/b", flat(lab, files)),
    "litter": lambda lab, files: files | LITTER,
    "CRLF and mark": lambda lab, f: changed(f, lambda t: "\ufeff" + t.replace("\n", "\r\n")),
    "tabs": lambda lab, files: changed(files, lambda text: text.replace("    ", "\t")),
}


@pytest.mark.parametrize("form", ["tree", "zip"])
@pytest.mark.parametrize("packing", PACKINGS)
def test_packing_does_not_change_the_score(lab, packing, form):
    upload = getattr(lab, form)(PACKINGS[packing](lab, lab.files()))
    found = read_submission(upload, lab.layout)
    assert not found.problems.keys() & {lab.tokenizer, lab.metrics}
    assert not found.problems or packing == "unrelated archives"
    assert lab.grade_lightly(upload).score == 35


def test_the_report_names_the_copy_that_it_graded(lab):
    notes = lab.grade_lightly(under("solved", lab.files()) | under("student", stencil(lab))).notes
    assert "solved/src/evaluation/metrics.py was graded, and not student/src" in notes[0]


def test_a_file_that_only_shares_a_name_does_not_displace_the_stencil(lab):
    grade = lab.grade_lightly(under("student", stencil(lab)) | {"hw1/metrics.py": "def f(): pass"})
    assert {task.status for task in grade.tasks} == {"to do"}


def test_a_courses_reference_is_not_taken_for_the_students_work(lab):
    grade = lab.grade_lightly(under("student", stencil(lab)) | under("reference", lab.files()))
    assert {task.status for task in grade.tasks} == {"to do"}


def test_the_students_hyperparameters_beat_the_stencils(lab):
    files = flat(lab, lab.files()) | {"hyperparameters.py": "MINE = 1"} | stencil(lab)
    assert (
        read_submission(lab.tree(files), lab.layout).sources["src/hyperparameters.py"]
        == b"MINE = 1"
    )


def test_six_flat_files_with_helpers_and_noise_score_100(lab):
    files = flat(lab, lab.files())
    noise = """
import matplotlib.pyplot as plt
from src.utils.helpers import ONE
import src.hyperparameters as hp
print("loading", hp.MINE)
plt.plot([ONE]); plt.show()
if __name__ == "__main__":
    raise SystemExit
"""
    files["decoder.py"] += noise
    files |= {"helpers.py": "ONE = 1", "hyperparameters.py": "MINE = 2\nEMBED_SIZE = -1"}
    grade = lab.grade(lab.zip(files, "my work é.zip"))
    assert (grade.score, lab.lost(grade)) == (100, {})


@pytest.mark.parametrize("name", ["Metrics.py", "metrics (1).py"])
def test_a_renamed_file_is_taken_and_named(lab, name):
    files = flat(lab, lab.files())
    files[name] = files.pop("metrics.py")
    grade = lab.grade_lightly(files)
    assert grade.score == 35
    assert f"Took {name} as {lab.metrics}." in grade.notes


def test_stale_bytecode_and_huge_data_are_ignored(lab):
    tree = lab.tree(lab.files() | {"old.txt": RUBBISH, "data/features.h5": ""})
    py_compile.compile(
        tree / "old.txt",
        tree / "src/evaluation/__pycache__/metrics.cpython-311.pyc",
        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
    )
    with (tree / "data/features.h5").open("wb") as sparse:
        sparse.truncate(4 * 2**30)
    assert lab.grade_lightly(tree).score == 35


@pytest.mark.parametrize("source", ["src.evaluation.helper", ".helper", "helper"])
def test_helper_modules_are_found(lab, source):
    body = f"from {source} import count\nreturn count(tokens, n)"
    helper = "from collections import Counter\ndef count(t, n):\n"
    helper += "    return Counter(map(' '.join, zip(*(t[i:] for i in range(n)))))"
    files = lab.files({"3.1": body}) | {"src/evaluation/helper.py": helper}
    assert lab.grade_lightly(files).score == 35


def test_provided_files_come_from_the_checks_and_the_report_says_so(lab):
    files = lab.files() | {"src/evaluation/corpus.py": RUBBISH}
    del files["src/preprocessing/caption_files.py"]
    grade = lab.grade_lightly(files)
    assert grade.score == 35
    assert "corpus.py is provided code and was edited" in grade.notes[0]
    assert "caption_files.py" in grade.notes[1]


def test_a_missing_or_doubled_file_costs_its_own_tasks(lab):
    files = flat(lab, lab.files())
    files["metrics (1).py"] = files["metrics.py"] + "# newer"
    lost = lab.lost(lab.grade_lightly(files))
    assert list(lost) == ["3.1", "3.2", "3.3"]
    assert "metrics (1).py and metrics.py" in lost["3.1"]
    lost = lab.lost(lab.grade_lightly(lab.tree({"preprocess.py": files["preprocess.py"]}, "one")))
    assert list(lost) == ["3.1", "3.2", "3.3"]
    assert "metrics.py is missing" in lost["3.1"]


def damaged(lab):
    path = lab.zip(lab.files())
    path.write_bytes(path.read_bytes()[:3000])
    return path


def zipped_link(lab):
    link = zipfile.ZipInfo("metrics.py")
    link.external_attr = 0o120777 << 16
    return lab.zip({link: "../../elsewhere.py"})


def link(lab):
    tree = lab.tree({"notes.txt": ""})
    (tree / "metrics.py").symlink_to(lab.assignment.reference / lab.metrics)
    return tree


def tarball(lab, name="metrics.py", **fields):
    """Only a header, which claims what it likes."""
    header = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(header, field, value)
    return lab.tree({"src.tgz": gzip.compress(header.tobuf(tarfile.GNU_FORMAT))})


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda lab: tarball(lab, size=10), "src.tgz is damaged"),
        (lambda lab: tarball(lab, size=2**40), "MB in its tarballs"),
        (lambda lab: tarball(lab, size=2**33, type=tarfile.GNUTYPE_LONGNAME), "a header of"),
        (lambda lab: tarball(lab, "../metrics.py"), "leads out"),
        (
            lambda lab: lab.zip({f"{n}.zip": b"PK\5\6" + bytes(18) for n in range(30)}),
            "20 archives",
        ),
        (lambda lab: lab.tree({"notes.txt": ""}), "is empty"),
        (damaged, "damaged"),
        (lambda lab: lab.zip({"../metrics.py": ""}), "leads out"),
        (zipped_link, "leads out"),
        (link, "leads out"),
        (lambda lab: lab.zip({"metrics.py": "#" * (limits.SOURCE_BYTES + 1)}), "larger than"),
        (lambda lab: lab.zip({f"{n}.py": "" for n in range(501)}), "more than 500"),
        (lambda lab: lab.zip({"a/" * 50 + "metrics.py": ""}), "nested"),
    ],
)
def test_refusals_name_their_cause(lab, make, reason):
    grade = lab.grade(make(lab))
    assert reason in grade.refusal
    assert (grade.score, grade.points) == (0, 100)
