"""The shape of the package, where import-linter's contracts do not reach."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import trtguard


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("trtguard", cache_dir=None)  # It sees TYPE_CHECKING blocks too.
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_a_public_class_name_has_one_meaning():
    files = Path(trtguard.__file__).parent.rglob("*.py")
    statements = (node for file in files for node in ast.parse(file.read_bytes()).body)
    names = Counter(node.name for node in statements if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
