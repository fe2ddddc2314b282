"""Sphinx's configuration. `make site` builds the site into site/."""

import sys
from pathlib import Path

import srfstudy

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = html_title = "srfstudy"
release = srfstudy.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "numpydoc",
    "sphinx_click",
    "repository_pages",
    "reference_pages",
    "report_pages",
    "phone_pages",
]

myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 4
myst_dmath_allow_space = myst_dmath_allow_digits = False  # As on GitHub: "$5 to $6" is no formula.

smartquotes = False  # They would curl the quotes of an option's value.
default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False
