"""Every snippet of the manual, every example and every docstring runs, and every link leads on."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import matplotlib
import pytest

import shapefit as sf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
SNIPPETS = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("page", SNIPPETS)
def test_snippets(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    namespace = {"__name__": "__main__"}
    for block in SNIPPETS[page]:
        exec(compile(block, page, "exec"), namespace)
    assert "sf" in namespace


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_examples(path, capsys):
    runpy.run_path(str(path), run_name="__main__")  # each asserts its own result
    assert capsys.readouterr().out


@pytest.mark.parametrize("module", sorted({getattr(sf, name).__module__ for name in sf.__all__}))
def test_docstrings(module):
    assert doctest.testmod(importlib.import_module(module)).failed == 0


@pytest.mark.parametrize("name", sf.__all__)
def test_each_public_name_has_an_example(name):
    assert ">>> " in getattr(sf, name).__doc__


def test_the_reference_is_current_and_explains_every_member():
    page = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))["page"]()
    assert page == (ROOT / "docs" / "reference.md").read_text("utf-8"), "run `make reference`"
    assert not re.findall(r"^\| (`.*`) \|  \|$", page, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
