import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder with an awkward name."""
    path = tmp_path / "lockstep é"
    path.mkdir()
    monkeypatch.chdir(path)
    return path
