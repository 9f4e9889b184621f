"""The two readers of untrusted bytes end in a result or in their own error, whatever they get."""

import contextlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from autograder import wire
from autograder.course import Assignment
from autograder.errors import Refusal
from autograder.goldens import open_layout
from autograder.judge.compare import same
from autograder.report.messages import difference
from autograder.upload.modules import read_submission

LAYOUT = open_layout(Assignment.load(Path(__file__).resolve().parents[2]))
quick = settings(derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)

parts = st.sampled_from(
    "src student evaluation models metrics.py Model.py a.py "
    ".. . C: é pyvenv.cfg a.zip \\ \x00".split()
)
names = st.lists(parts | st.just(""), min_size=1, max_size=4).map("/".join)
members = st.lists(st.tuples(names, names, st.booleans()), max_size=6)
damage = st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=3)


@pytest.mark.filterwarnings("ignore")
@quick
@given(members, damage, st.sampled_from([0, 8, 12, 14]))
def test_any_zip_is_read_or_refused(tmp_path, members, damage, compression):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content, is_link in [("metrics.py", "x = 1", False), *members]:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o120777 if is_link else 0o100644) << 16
            archive.writestr(member, content, compression)
    data = bytearray(packed.getvalue())
    for place, value in damage:
        data[place % len(data)] = value
    (tmp_path / "upload.zip").write_bytes(data)
    with contextlib.suppress(Refusal):
        for path in read_submission(tmp_path / "upload.zip", LAYOUT).sources:
            assert not path.startswith("/") and ".." not in path.split("/")


leaves = st.sampled_from(
    [None, True, 0, -1, 3, 10**400, 0.5, np.nan, "", "float32", "O", "AAAAAA=="]
)
tags = st.sampled_from(["dict", "array", "one of", "opaque", "raised"])
replies = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(tags, inner, max_size=1)
)
arrays = st.builds(lambda *a: {"array": a}, leaves, st.lists(leaves, max_size=3), leaves)
GOLDENS = [0.5, "a", [1, 2], {"a": 0.5}, np.ones(1, np.float32), wire.OneOf([np.ones(20)])]


@quick
@given((replies | arrays).map(lambda reply: json.dumps(reply).encode()) | st.binary())
@example(b"[" * 100_000)
@example(b'{"array": ["float32", [1000000, 1000000, 0], ""]}')
@example(b'{"dict": [[{"one of": [1]}, 1]]}')
def test_any_reply_is_compared_or_refused(reply):
    with contextlib.suppress(wire.WireError):
        outcome = wire.plain(wire.loads(reply))
        for golden in GOLDENS:
            assert same(golden, outcome) or difference(golden, outcome)
