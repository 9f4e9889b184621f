"""A release is sound, or is refused."""

import runpy
import shutil
import zipfile

import pytest

from autograder.author.goldens import PUBLIC_SEEDS, seed_file
from autograder.author.requirements import requirement_problems
from autograder.course import Assignment, assignment_names
from autograder.goldens import Goldens

SETTINGS, CHECKS = "tests/words/assignment.toml", "tests/words/test_words.py"
CATALOGUE = "reference/catalogue/words/all.toml"


def add(course, path, text):
    with (course / path).open("a") as file:
        file.write(text)


@pytest.fixture
def run(lab, small_course):
    return lambda command: lab.captionlab(*command.split(), cwd=small_course)


def test_this_repository_keeps_its_public_seeds(lab):
    """Fails in a course's own clone once it has released, and can be deleted there."""
    for name in assignment_names(lab.course):
        assignment = Assignment.load(lab.course, name)
        assert int(seed_file(assignment).read_text()) == Goldens(assignment.staff_goldens).seed
        assert Goldens(assignment.staff_goldens).seed in PUBLIC_SEEDS
        assert not requirement_problems(assignment)


def test_a_public_seed_gives_way_to_a_private_one_that_is_kept(run, small_course):
    run(f"goldens --seed {min(PUBLIC_SEEDS)}")
    done = run("release --out dist")
    assert f"course in {small_course}" in done.stdout, done.stderr
    assert "Commit reference/catalogue/words/seed.txt and fixtures/staff/words.h5" in done.stdout
    with zipfile.ZipFile(small_course / "dist/autograder.zip") as archive:
        shipped = archive.extract("fixtures/staff/words.h5", small_course / "unpacked")
    seed = int((small_course / "reference/catalogue/words/seed.txt").read_text())
    assert Goldens(small_course / shipped).seed == seed not in PUBLIC_SEEDS
    assert "Commit" not in run("release --out again").stdout
    first, second = (small_course / out / "autograder.zip" for out in ("dist", "again"))
    assert first.read_bytes() == second.read_bytes()


FREE_POINT = '@weight(1)\n@tags("task-1.1")\ndef test_free(student): pass\n'
WAYWARD = 'os.path.isdir("reference") and student.observe(count, text="a")'
UNSHIPPED = 'open(__file__.replace("test_words.py", "table.txt")).close()\n'
READING = '[[reading]]\nname = "odd"\ntask = "1.1"\nedit."{}" = "{}"\n'


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (CATALOGUE, READING.format("gone", "x"), '"1.1 odd" does not fit'),
        (CATALOGUE, READING.format("split()", "split()[1:]"), '"1.1 odd" fails 1.1.1'),
        (CHECKS, UNSHIPPED, "table.txt"),
        (SETTINGS, 'packages = ["PIL", "pandas"]', "package pandas, which nothing installs"),
        (SETTINGS, 'requirements = ["numpy<1"]', "requires numpy<1, but"),
    ],
)
def test_an_unsound_release_is_refused(run, small_course, path, text, said):
    add(small_course, "tests/words/table.txt", "")
    add(small_course, path, text)
    assert run("update").returncode == 0
    refused = run("release --out dist")
    assert refused.returncode == 2 and said in refused.stderr
    assert not (small_course / "dist").exists()


def test_a_stencil_that_earns_points_is_not_released(run, small_course):
    """Past `update`, which would have refused it."""
    add(small_course, CHECKS, "import os\n" + FREE_POINT.replace("pass", WAYWARD))
    assert run("update").returncode == 0
    assert "the stencil with autograder.zip should give no point" in run("release --out d").stderr


def test_few_values_to_draw_and_extra_requirements_reach_both_zips(run, small_course):
    add(small_course, SETTINGS, 'packages = ["pandas"]\nrequirements = ["pandas>=2"]')
    few = 'student.matches(count, drawn=st.fixed_dictionaries({"text": st.just("a b")}))'
    add(
        small_course,
        CHECKS,
        "from hypothesis import strategies as st\n" + FREE_POINT.replace("pass", few),
    )
    run("update")
    assert "give it 3 points" in run("release --out dist").stdout
    for name in ("autograder", "handout"):
        shutil.unpack_archive(small_course / f"dist/{name}.zip", folder := small_course / name)
        install = runpy.run_path(str(folder / "install.py"))
        assert "pandas>=2\n" in [path.read_text() for path in install["wanted_lists"]()]


def test_another_assignments_zips_are_never_overwritten(run, small_course, release):
    shutil.copytree(release, small_course / "dist")
    assert "is the transformer assignment's" in run("release --out dist").stderr
    assert (small_course / "dist/handout.zip").read_bytes() == (
        release / "handout.zip"
    ).read_bytes()
