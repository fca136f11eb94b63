"""The site: ``sphinx-build -W -c docs . site``, from the top of the checkout."""

import re
import shutil
from importlib.metadata import version as installed
from pathlib import Path

from docutils import nodes

project, release = "mmfair", installed("mmfair")
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc", "sphinxcontrib.katex"]
root_doc = "README"
include_patterns = ["README.md", "docs/**", "notebooks/**"]
exclude_patterns = ["**/.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run the lessons, and check that their outputs are saved
highlight_language = "none"

# Browsers typeset MathML themselves, so the site needs no network.
katex_options = 'output: "mathml",'
katex_css_path = "site.css"

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "mmfair"
html_static_path = ["static"]
html_show_copyright = html_show_sourcelink = html_copy_source = False


def toctree(links, caption=None):
    options = ":hidden:\n" + (f":caption: {caption}\n" if caption else "")
    return f"\n```{{toctree}}\n{options}\n" + "\n".join(dict.fromkeys(links)) + "\n```\n"


def add_contents(app, name, source):
    """The sidebar comes from the tables of links that a reader of the repository sees."""
    text = source[0]
    if name == "README":
        for caption, section in re.findall(r"^### (.*)\n((?:(?!#).*\n)+)", text, re.M):
            rows = re.findall(r"^\| \[(.*?)\]\((.*?)\.md\)", section, re.M)
            source[0] += toctree([f"{title} <{page}>" for title, page in rows], caption)
    elif name == "docs/api":
        source[0] += toctree(re.findall(r"\((reference/\w+)\.rst\)", text))
    elif name == "notebooks/README":
        rows = re.findall(r"^\| (\d+) \| \[(.*?)\]\((.*?)\.ipynb\)", text, re.M)
        lessons = [f"{number}. {title} <{page}>" for number, title, page in rows]
        source[0] += toctree([*lessons, *(f"solutions/{page}" for *_, page in rows)])


def describe_figures(app, doctree):
    for image in doctree.findall(nodes.image):
        image.setdefault("alt", "The figure that the code above draws")


def add_index(app, error):
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("doctree-read", describe_figures)
    app.connect("build-finished", add_index)
