"""Kernels never run stale code, and need no place to keep their machine code."""

import importlib
import os
import re
import shutil
import subprocess
import symtable
import sys
from pathlib import Path

import pytest
from numba.extending import is_jitted

import napari_flim_mbnet
from napari_flim_mbnet.compiled.jit import compiled_sources

PACKAGE = Path(napari_flim_mbnet.__file__).parent
OUTER = """
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.inner import inner
from napari_flim_mbnet.plain import NAME

@jit()
def outer():
    return inner()

print(outer(), len(outer.stats.cache_hits))
"""
INNER = """
from numba.extending import register_jitable

@register_jitable
def inner():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    """A small package of this one's name, whose kernel inlines another file's."""
    folder = tmp_path / "one" / PACKAGE.name
    (folder / "compiled").mkdir(parents=True)
    shutil.copy(PACKAGE / "compiled/jit.py", folder / "compiled")
    texts = {"__init__": "", "outer": OUTER, "inner": INNER.format(1), "plain": "NAME = 'a'"}
    for name, text in texts.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def result_and_hits(package, cache):
    command = [sys.executable, "-B", "-m", f"{package.name}.outer"]
    settings = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parent)}
    return subprocess.check_output(command, env=settings, text=True).split()


def test_only_a_change_to_compiled_sources_compiles_anew(package, tmp_path):
    cache = tmp_path / "cache"
    assert result_and_hits(package, cache) == ["1", "0"]
    copy = shutil.copytree(package, tmp_path / "two" / package.name)
    (copy / "plain.py").write_text("NAME = 'b'")
    assert result_and_hits(copy, cache) == ["1", "1"]
    (copy / "inner.py").write_text(INNER.format(2))
    assert result_and_hits(copy, cache) == ["2", "0"]


def test_kernels_run_where_nothing_can_be_written(package, tmp_path):
    (tmp_path / "file").touch()
    assert result_and_hits(package, tmp_path / "file/cache") == ["1", "0"]


def defined_in(source):
    """The names that a file defines, and those under which it could be imported."""
    text = source.read_text("utf-8")
    symbols = symtable.symtable(text, source.name, "exec").get_symbols()
    aliases = re.findall(r"^from \S+ import \w+ as (\w+)$", text, re.MULTILINE)
    return {source.stem, *aliases, *(own.get_name() for own in symbols if own.is_assigned())}


def test_kernels_take_nothing_from_files_outside_their_cache_key():
    """numba freezes a constant, so a change to one in such a file would go unnoticed."""
    checked = 0
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text("utf-8")
        assert "njit(" not in text or path.name == "jit.py"
        if "@jit(" not in text:
            continue
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts))
        defined = {name for source in compiled_sources(path) for name in defined_in(source)}
        for kernel in filter(is_jitted, vars(module).values()):
            used = set(kernel.py_func.__code__.co_names) & kernel.py_func.__globals__.keys()
            assert used <= defined | {"np", "numba", "math"}, kernel
            checked += 1
    assert checked > 30
