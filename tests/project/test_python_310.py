"""What Python 3.10 lacks and mypy, which checks for that version, cannot see."""

import ast
import importlib
import pkgutil
import re
from pathlib import Path

import trtguard

CALLS = {"compile", "findall", "finditer", "fullmatch", "match", "search", "split", "sub", "subn"}
SETS_AND_ESCAPES = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)


def patterns_given_to_re(module):
    """Each pattern, or where it is made of local values, its pieces that can be known."""
    for node in ast.walk(ast.parse(Path(module.__file__).read_bytes())):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in {f"re.{c}" for c in CALLS}:
            for part in ast.walk(node.args[0]):
                if isinstance(part, ast.Constant):
                    yield part.value
                elif isinstance(part, ast.Name):
                    yield vars(module).get(part.id)


def is_possessive(pattern):
    text = pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern
    return isinstance(text, str) and re.search(r"\(\?>|[*+?}]\+", SETS_AND_ESCAPES.sub("x", text))


def test_possessive_patterns_are_told_from_others():
    patterns = ("a++", b"[ab]{2,}+", "(?>a)", r"\++", "[*+]", r"\}+")
    assert [bool(is_possessive(each)) for each in patterns] == [True] * 3 + [False] * 3


def test_a_module_with_a_possessive_pattern_takes_re_from_runtime_regexes():
    wrong = []
    for found in pkgutil.walk_packages(trtguard.__path__, "trtguard."):
        source = Path(found.module_finder.find_spec(found.name).origin).read_text(encoding="utf-8")
        if "\nimport re\n" in source:
            module = importlib.import_module(found.name)
            wrong += [(found.name, p) for p in patterns_given_to_re(module) if is_possessive(p)]
    assert wrong == []
