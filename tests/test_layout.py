"""What keeps the package easy to find one's way in. `lint-imports` checks its layers."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import napari_flim_mbnet

PACKAGE = Path(napari_flim_mbnet.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in PACKAGE.rglob("*.py")
}
TREES = {name.removesuffix(".__init__"): ast.parse(text) for name, text in SOURCES.items()}


def test_no_folder_has_more_than_18_files():
    files = Counter(path.parent for path in PACKAGE.rglob("*.*") if path.suffix != ".pyc")
    assert {folder: count for folder, count in files.items() if count > 18} == {}


def test_no_class_name_has_two_meanings():
    names = Counter(
        node.name
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports in functions, and those for annotations, count too."""

    def imported(tree):
        for node in ast.walk(tree):
            for name in node.names if isinstance(node, ast.ImportFrom) else ():
                inner = f"{node.module}.{name.name}"
                yield inner if inner in TREES else node.module

    graph = {name: set(imported(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert any(graph.values())
    TopologicalSorter(graph).prepare()  # it raises, and names the circle


def test_nothing_after_a_model_asks_for_its_kind():
    stages = re.compile(r"\.(pipeline|stacks|analysis|batch)\.(?!kinds)")
    asking = re.compile(r"(?<!dtype)\.kind (==|!=|in) \(?\"(flim|mbnet|cl)|isinstance\(.*Model\)")
    after = {name: text for name, text in SOURCES.items() if stages.search(name)}
    assert len(after) > 20
    assert [name for name, text in after.items() if asking.search(text)] == []
