"""Input past a limit is refused in little memory."""

import gzip
import os
import subprocess
import sys

import openpyxl
import pytest

from tests.support import FAIRSIEVE

pytestmark = pytest.mark.slow


def packed_rows(file):
    file.write_bytes(gzip.compress(b"a,y\n") + gzip.compress(b"1,0\n" * (1 << 24)) * 80)


def far_cell(file):
    (book := openpyxl.Workbook()).active.append(["a", "y"])
    book.active["XFD1048576"] = 1
    book.save(file)


def many_columns(file):
    file.write_text(",".join(f"c{n}" for n in range(50_000)) + ("\n" + "1," * 49_999 + "1") * 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [(packed_rows, "the limit"), (far_cell, "XFD1048576"), (many_columns, "the limit is 2,000")],
)
def test_it_is_refused_under_a_gigabyte(tmp_path, make, message):
    make(file := tmp_path / "source")
    with subprocess.Popen(
        [*FAIRSIEVE, "screen", file, "--target=y"], stderr=subprocess.PIPE
    ) as run:
        errors = run.stderr.read().decode()
        _, status, usage = os.wait4(run.pid, 0)
    assert (os.waitstatus_to_exitcode(status), message in errors) == (2, True), errors
    assert usage.ru_maxrss < (1e9 if sys.platform == "darwin" else 1e6)
