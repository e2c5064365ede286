import os
import platform
import subprocess
import sys

import pytest

THREADS_THAT_ALLOCATE = """
import ctypes, threading
from fairsieve.environment import share_freed_memory

share_freed_memory()
all_alive = threading.Barrier(4)
for _ in range(3):
    threading.Thread(target=lambda: (bytearray(10_000), all_alive.wait())).start()
all_alive.wait()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has such heaps")
@pytest.mark.parametrize(("chosen", "heaps"), [({}, 1), ({"MALLOC_ARENA_MAX": "3"}, 3)])
def test_threads_share_one_heap_unless_the_user_chooses(chosen, heaps):
    env = {name: value for name, value in os.environ.items() if "MALLOC" not in name} | chosen
    command = [sys.executable, "-c", THREADS_THAT_ALLOCATE]
    ran = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert ran.stderr.count("Arena ") == heaps
