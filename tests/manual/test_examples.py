"""Every example of the manual runs, and so does every preset of every kind of model.

Each gets a process of its own. In a shared one, a missing import goes unnoticed whenever another
test has made it.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual.lab import make_lab

import napari_flim_mbnet as fm

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEF = """
from napari_flim_mbnet.settings.base import Settings

def brief(settings, *, _make=Settings.__init__, **values):
    short = {"steps": 2, "epochs": 1, "hard_mining": 0, "try_blocks": [1], "try_kernel_sizes": [3]}
    if values.get("input_size"):
        short["input_size"] = 64
    _make(settings, **values | {k: v for k, v in short.items() if k in type(settings).model_fields})

Settings.__init__ = brief
"""
"""Shortens all training. It imports nothing but the settings."""
COMMAND = "import sys; from napari_flim_mbnet.cli import main; sys.exit(main())"
TRAINING = {
    "flim images --markers markers": fm.FlimSettings,
    "mbnet images --masks masks": fm.MbnetSettings,
    "classifier pictures": fm.ClassifierSettings,
}
COUNTING = "run new.model pictures/egg/egg0.png -o out"
OTHER_COMMANDS = [
    ["demo"],
    ["search architecture images --markers markers --masks masks -o best.model"],
    ["search images images --markers markers --masks masks -o best.model --encoder cluster"],
    *(
        [f"train {what} -o new.model --preset {preset}", *[COUNTING] * (preset == "paper")]
        for what, settings in TRAINING.items()
        for preset in settings.presets
    ),
]
"""What the manual describes, but shows no example of."""


def blocks():
    for page in PAGES:
        found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        for number, (language, text) in enumerate(found, 1):
            yield f"{page.stem}-{number}", language, text


def commands_in(text):
    """A job script needs a cluster, and a synopsis has placeholders such as IMAGES."""
    if text.startswith("#!") or "IMAGES" in text:
        return []
    return re.findall(r"^flim-mbnet (.*)", text.replace("\\\n", ""), re.M)


COMMANDS = {name: lines for name, _, text in blocks() if (lines := commands_in(text))}
COMMANDS |= {lines[0]: lines for lines in OTHER_COMMANDS}
SCRIPTS = {name: text for name, language, text in blocks() if language == "python"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    make_lab(folder)
    return folder


@pytest.fixture
def python(lab, tmp_path):
    """Run a script in a fresh process, in this test's own copy of the lab's files."""
    folder = shutil.copytree(lab, tmp_path / "lab")

    def run(script, *arguments):
        command = [sys.executable, "-c", BRIEF + script, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, f"{arguments}\n{done.stderr}"

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_commands(python, name):
    for line in COMMANDS[name]:
        python(COMMAND, *shlex.split(line, comments=True))


@pytest.mark.parametrize("name", SCRIPTS)
def test_python_examples(python, name):
    python(SCRIPTS[name])


def test_every_verb_and_kind_of_model_is_among_them():
    synopsis = next(text for name, _, text in blocks() if name == "command-1")
    verbs = set(re.findall(r"^flim-mbnet (train \w+|\w+)", synopsis, re.M))
    lines = [line for block in COMMANDS.values() for line in block]
    assert len(verbs) >= 9
    assert [verb for verb in verbs if not any(line.startswith(verb) for line in lines)] == []
