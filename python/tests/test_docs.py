"""Runs the Python code of the README and the manual. The blocks of a page share their variables."""

import re
from pathlib import Path

import pytest
from frameworks import need, need_cuda

TOP = Path(__file__).parents[2]
PAGES = {
    "README.md": "numpy",
    "docs/python.md": "numpy",
    "docs/pytorch.md": "torch",
    "docs/jax.md": "jax",
    "docs/cupy.md": "cupy",
    "docs/pyqmc.md": "pyqmc",
}


@pytest.mark.parametrize("page", PAGES)
def test_page(page):
    if PAGES[page] == "cupy":
        need_cuda()
    need(PAGES[page])
    text, names = (TOP / page).read_text(), {}
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert blocks
    for block in blocks:
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(TOP / page), "exec"), names)
