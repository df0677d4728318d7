"""Runs the examples of the manual, but for the tutorial's, which have a test of their own."""

import sys

import pytest
from examples import examples, run_page
from support import SOURCE, write

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md")), SOURCE / "corpora/README.md"]
PAGES.remove(SOURCE / "docs/tutorial.md")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"console", "python", "c"} & {language for language, _ in examples(page)}],
    ids=lambda page: str(page.relative_to(SOURCE)),
)
def test_examples(page, monkeypatch):
    run_page(page, monkeypatch)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 == 2\n```",
        "```python\n# never.py\n```",
        f"```python\n# fails.py\n1 / 0\n```\n```console\n$ {sys.executable} fails.py\n```",
        "```python\nprint(1)\n```\n```output\n2\n```",
        "```c\nint missing = ;\n```",
        "```console\n$ false\n```",
        "```console\n$ false\n...\n```",
        "```console\n$ echo PASS; false\nPASS\n```",
        "```console\n$ echo MISMATCH; false\nMISMATCH\n$ echo $?\n0\n```",
        "```console\n$ seq 3\n1\n2\n```",
        "```console\n$ seq 3\n3\n...\n1\n```",
        "```console\n$ echo 11 steps\n...\n1 steps\n```",
    ],
)
def test_a_broken_example_is_noticed(text, monkeypatch):
    with pytest.raises(AssertionError):
        run_page(write("page.md", text), monkeypatch)
