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
