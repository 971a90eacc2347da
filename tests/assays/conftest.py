import shlex
from pathlib import Path

import pytest

from napari_flim_mbnet.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line beside an empty folder `images`. Returns its standard error."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()

    def run(line, status=0):
        code, error = main(shlex.split(line)), capsys.readouterr().err
        assert code == status, error
        return error

    return run


@pytest.fixture
def count(command):
    """Count `images` into `out` with the ready model, at the size of the scenes' cells."""
    return lambda flags="", status=0: command(
        f"run nuclei images -o out --object-diameter 20 {flags}", status
    )
