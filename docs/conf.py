"""How Sphinx builds the manual as a site: `sphinx-build -W docs site`."""

import re
from typing import Any

from pygments.lexers import TextLexer

import tdneuron

project, release = "tdneuron", tdneuron.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.viewcode"]
root_doc = "contents"

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = myst_dmath_allow_space = False  # so that a lone $ in a sentence stays one
myst_heading_anchors = 3

default_role = "code"  # docstrings mark code with single backticks, as Markdown does
autodoc_member_order, autodoc_typehints = "bysource", "none"
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme, html_title, html_show_copyright = "furo", "tdneuron", False


def setup(app: Any) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("autodoc-process-docstring", _keep_bars)


def _keep_bars(*arguments: Any) -> None:
    """In a docstring |δ| is a size, and not one of reStructuredText's substitutions."""
    lines = arguments[-1]
    lines[:] = [re.sub(r"\|(\w+)\|", r"\\|\1\\|", line) for line in lines]
