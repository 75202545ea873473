"""Runs the Python code of the README and the manual. The blocks of a page share their variables."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from frameworks import need, need_cuda, need_installed

TOP = Path(__file__).parents[2]
PAGES = {
    "README.md": "numpy",
    "docs/python.md": "numpy",
    "docs/pytorch.md": "torch",
    "docs/jax.md": "jax",
    "docs/cupy.md": "cupy",
    "docs/pyqmc.md": "pyqmc",
    "docs/lattice-tutorial.md": "numpy",
    "docs/pfaffians.md": "jax",
    "docs/expansions.md": "numpy",
}


@pytest.mark.parametrize("page", PAGES)
def test_page(page):
    if PAGES[page] == "cupy":
        need_cuda()
    need(PAGES[page])
    run(page)


def test_the_page_on_netket():
    """In a process of its own, because importing NetKet changes JAX's settings."""
    need_installed("netket")
    subprocess.run(
        [sys.executable, __file__, "docs/netket.md"], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )


def run(page):
    text, names = (TOP / page).read_text(), {}
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert blocks
    for block in blocks:
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(TOP / page), "exec"), names)


if __name__ == "__main__":
    run(sys.argv[1])
