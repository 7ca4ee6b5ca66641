"""A pre-forking server imports the application, and then forks its workers."""

import subprocess
import sys

import pytest

FORKING_SERVER = """
import os
from riskplane.app.decisions.writing import new_ids

for _ in range(3):
    if os.fork() == 0:
        os.write(1, f"{new_ids(1)[0]}\\n".encode())
        os._exit(0)
    os.wait()
"""


@pytest.mark.slow("process")
def test_forked_workers_make_different_ids_in_the_same_millisecond():
    ids = subprocess.check_output([sys.executable, "-c", FORKING_SERVER], text=True).split()

    assert len({one[12:] for one in ids}) == 3
