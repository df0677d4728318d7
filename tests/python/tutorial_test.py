"""Follows docs/tutorial.md as a reader would."""

import shutil
from pathlib import Path

import pytest
from examples import run_page
from support import SOURCE


@pytest.mark.skipif(not shutil.which("clang++"), reason="the tutorial compiles its kernels with clang++")
@pytest.mark.skipif(not (SOURCE / "build/tools/hip").exists(), reason="its `check` needs hiprtc")
def test_the_tutorial(monkeypatch):
    run_page(SOURCE / "docs/tutorial.md", monkeypatch)
    assert Path("lockstep-report/index.html").is_file()
    assert Path("junit.xml").is_file()
