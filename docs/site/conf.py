"""The settings of `make docs`. The source folder is the whole checkout, so a page's links are the repository's."""

import re
import textwrap
import tomllib
from pathlib import Path

from hawkmoth.util import compiler
from sphinx.application import Sphinx

HERE = Path(__file__).parent
TOP = HERE.parents[1]
HEADERS = "".join(header.read_text() for header in (TOP / "include").rglob("*.h"))

project = "fermidet"
release = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["version"]
extensions = [
    "autoapi.extension",
    "hawkmoth",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
]

root_doc = "README"
include_patterns = ["*.md", "docs/**.md", "docs/site/*.rst", "bench/**.md"]
exclude_patterns = [".*", "build*", "docs/site/navigation.md"]
# Tables of results are reached by links alone.
suppress_warnings = ["toc.not_included"]
default_role = "literal"
smartquotes = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

hawkmoth_root = str(TOP)
hawkmoth_clang = compiler.get_include_args("cc")

autoapi_dirs = [str(TOP / "python/fermidet")]
autoapi_generate_api_docs = False
autodoc_member_order = "bysource"

html_theme = "furo"
html_title = f"fermidet {release}"
html_static_path = ["wide.css"]
html_css_files = ["wide.css"]
html_copy_source = False
html_show_copyright = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The README stays plain Markdown, so its table of contents is kept here."""
    if page == root_doc:
        source[0] += "\n" + (HERE / "navigation.md").read_text()


def complete_comment(app: Sphinx, comment: list[str], transform: str | None, options: dict[str, object]) -> None:
    """Hawkmoth leaves the star on a comment's last line, and reads no comment beside a member of a struct.

    So a struct, an enumeration or a macro is shown as it stands in the header.
    """
    comment[-1] = comment[-1].removeprefix(" * ")
    following = r" \*/\n((?:#define|enum|typedef [^;]*\{).*?)\n\n"
    if definition := re.search(re.escape(comment[-1]) + following, HEADERS, re.DOTALL):
        comment += ["", ".. code-block:: c", "", *textwrap.indent(definition[1], "   ").splitlines()]


def shorten_types(*event: object) -> tuple[str, ...]:
    """Drops the private modules from a function's parameters and result, which end the event's arguments."""
    return tuple(re.sub(r"fermidet\._\w+\.", "", str(part or "")) for part in event[-2:])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("hawkmoth-process-docstring", complete_comment)
    app.connect("autodoc-process-signature", shorten_types)
