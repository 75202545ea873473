"""The example that optimises a state of the Hubbard model."""

import functools
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from frameworks import need

EXAMPLE = str(Path(__file__).parents[2] / "examples/hubbard.py")


def test_it_meets_the_least_energy_of_the_full_sum():
    example = runpy.run_path(EXAMPLE)
    model = example["Hubbard"](4, 2, 4.0)
    best, history, (energy, error) = example["optimise"](model, 120, 2000, 1)
    assert error < 1e-3 and energy < history[0, 0] - 0.1
    assert abs(energy - model.full_sum(best)) < 4 * error

    def differences(function, at):
        return np.array([(function(at + step) - function(at - step)) / 2e-3 for step in 1e-3 * np.eye(4)])

    slope, least = functools.partial(differences, model.full_sum), best
    for _ in range(3):  # Newton's method
        least = least - np.linalg.solve(differences(slope, least), slope(least))
    assert 0 <= model.full_sum(best) - model.full_sum(least) < 5e-4


def test_the_full_sum_of_free_electrons():
    model = runpy.run_path(EXAMPLE)["Hubbard"](4, 2, 0.0)
    assert np.isclose(model.full_sum(np.zeros(4)), 2 * np.linalg.eigvalsh(model.hopping)[:4].sum() / 8)


def test_it_shows_its_progress_and_plots(tmp_path):
    need("matplotlib")
    command = [sys.executable, EXAMPLE, "--size", "2", "2", "--iterations", "9", "--walkers", "50"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "iteration 9 of 9" in run.stderr and re.search(r"the full sum: +-0\.\d+", run.stdout)
    assert (tmp_path / "hubbard.png").read_bytes().startswith(b"\x89PNG")
