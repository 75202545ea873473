"""The example that optimises a pair state of the Heisenberg model."""

import runpy
from pathlib import Path


def test_it_meets_the_full_sum_and_nears_the_ground_state():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/heisenberg.py"))
    f, (energy, error) = example["optimise"](200, 1500, 1)
    space = example["FullSpace"]()
    start, full_sum = (space.energy(space.pair_state(own)) for own in (example["d_wave"](), f))
    exact = space.energy(space.ground_state())
    assert abs(exact + 0.70178) < 1e-5
    assert error < 5e-4 and abs(energy - full_sum) < 4 * error
    assert exact < full_sum < start - 0.01
