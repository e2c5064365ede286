import subprocess
import sys

from fairsieve.scratch import scratch_folder

HOLDER = """
import pathlib, sys
from fairsieve.scratch import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    print(folder, flush=True)
    input()
"""


def test_a_folder_outlives_others_sweeps_but_not_its_owner(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as owner:
        owner.stdout.readline()
        with scratch_folder(tmp_path):
            assert len(list(tmp_path.iterdir())) == 2
        owner.kill()
    assert len(list(tmp_path.iterdir())) == 1
    with scratch_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
