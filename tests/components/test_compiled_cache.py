"""Compiled code is kept on disk, and must follow every file that went into it."""

import os
import shutil
import subprocess
import sys

import pytest

import riskplane.models

SHARE_OF_A_PAIR = """
import numpy as np
from riskplane.models.components.trees import add_by_field

shares = np.zeros((1, 1, 2))
pair, medians, by_player = np.array([[0, 1, 0]]), np.zeros((1, 2)), np.array([[[0.0, 0.0, 1.0]]])
add_by_field(np.array([[3.0, -1.0]]), np.arange(2), pair, medians, by_player, shares)
print(shares[0, 0, 0], sum(add_by_field.stats.cache_hits.values()))
"""


@pytest.mark.slow("process")
def test_an_edit_in_another_file_is_compiled_in_and_no_edit_is_served_from_the_cache(tmp_path):
    package = tmp_path / "riskplane" / "models"
    shutil.copytree(
        riskplane.models.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package.parent / "__init__.py").touch()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def share_and_cache_hits():
        command = [sys.executable, "-c", SHARE_OF_A_PAIR]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert share_and_cache_hits() == ["0.75", "0"]
    assert share_and_cache_hits() == ["0.75", "1"]
    pairs = package / "encoding" / "pairs.py"
    pairs.write_text(pairs.read_text().replace("return a - b if", "return a - 3 * b if"))
    assert share_and_cache_hits() == ["0.5", "0"]


COMPILE_ON_CUE = """
import numpy as np
from riskplane.models.compiling import on_compiling
from riskplane.models.encoding.pairs import with_pairs

print("ready", flush=True)
input()
with on_compiling(lambda: print("compiled")):
    print(with_pairs(np.array([[3.0, 1.0]]), np.array([[0, 1, 0]]))[0, 2])
"""


@pytest.mark.slow("process")
def test_of_two_processes_that_need_a_loop_at_once_only_one_compiles_it(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", COMPILE_ON_CUE]
    both = [subprocess.Popen(command, env=environment, **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        print(file=process.stdin, flush=True)
    outputs = sorted(process.communicate()[0].split() for process in both)
    assert outputs == [["2.0"], ["compiled", "2.0"]]
