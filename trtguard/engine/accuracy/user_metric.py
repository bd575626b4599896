"""The user's own metrics: functions in a reviewed Python file, which the provenance hashes."""

import ast
import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from trtguard.core.cleared import Cleared
from trtguard.core.config.accuracy import Budget, Fp16Budget, Int8Budget
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.evidence import Metric
from trtguard.core.snapshot import Role

_MODULE = "trtguard_user_metric"
_BUILT_IN = {*Int8Budget.model_fields, "finite", "exact_indices", "sorted_snr_db"}
_FORM = (
    'Define "def NAME(expected, actual)", and list it as MINIMUMS = {"NAME": 0.9} or '
    '{"NAME": {"int8": 0.9, "fp16": 0.99}}.'
)

_Minimums = dict[str, dict[str, float]]  # By metric, then by "int8" or "fp16".
_Outputs = Mapping[str, np.ndarray]


def check_metric_file(path: Path, name: str) -> None:
    """Raise UsageError unless the file has the documented form. None of it is run."""
    _minimums(_parse(path, name), name)


@dataclass(frozen=True)
class UserMetrics:
    file: str
    functions: Mapping[str, Callable[..., object]]
    minimums: _Minimums

    @classmethod
    def load(cls, cleared: Cleared) -> "UserMetrics | None":
        """Run the copy that the gate scanned and hashed, if the build has one."""
        for file in cleared.of(Role.METRIC):
            tree = _parse(file.path, file.name)
            minimums, module = _minimums(tree, file.name), ModuleType(_MODULE)
            sys.modules[_MODULE] = module  # Dataclasses look their module up there.
            with _guarded(file.name, "Loading it"):
                exec(compile(tree, _MODULE, "exec"), vars(module))
                return cls(file.name, {name: getattr(module, name) for name in minimums}, minimums)
        return None

    def measure(self, expected: _Outputs, actual: _Outputs) -> dict[str, float]:
        """Each metric on one batch. A function gets copies, so it cannot change another's."""
        values = {}
        for name, function in self.functions.items():
            copies = [{key: np.array(a) for key, a in side.items()} for side in (expected, actual)]
            with _guarded(self.file, f"{name}()"):
                result = np.asarray(function(*copies))
            if result.size != 1 or result.dtype.kind not in "biuf" or not np.isfinite(result):
                raise UsageError(
                    f"{self.file}: {name}() did not return one finite number. Make it return one "
                    "for every batch, also for a batch in which there is nothing to compare."
                )
            values[name] = float(result.item())
        return values

    def metrics(self, means: Mapping[str, float], budget: Budget) -> Iterator[Metric]:
        precision = "fp16" if isinstance(budget, Fp16Budget) else "int8"
        for name, mean in means.items():
            minimum = self.minimums[name][precision]
            yield Metric(
                name=name, output=self.file, value=round(mean, 6), minimum=minimum, custom=True
            )


def _parse(path: Path, name: str) -> ast.Module:
    with file_errors(name, "read"):
        source = path.read_bytes()
    try:
        tree = ast.parse(source)
        compile(tree, _MODULE, "exec")  # Some faults, such as a stray `return`, show only here.
    except (SyntaxError, ValueError, RecursionError) as error:
        line = f" at line {number}" if (number := getattr(error, "lineno", None)) else ""
        raise UsageError(f"{name} is not valid Python{line}. Correct it.") from None
    return tree


def _minimums(tree: ast.Module, name: str) -> _Minimums:
    stated = None
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name("MINIMUMS")], value) | ast.AnnAssign(
                ast.Name("MINIMUMS"), value=ast.expr() as value
            ):
                with suppress(ValueError, TypeError):
                    stated = ast.literal_eval(value)
    if not isinstance(stated, dict) or not stated:
        raise UsageError(f"{name} has no MINIMUMS, written out in plain numbers. {_FORM}")
    functions = {node.name: node.args for node in tree.body if isinstance(node, ast.FunctionDef)}
    minimums = {}
    for place, (metric, minimum) in enumerate(stated.items(), 1):
        entry = f"{name}: entry {place} of MINIMUMS"
        both = minimum if isinstance(minimum, dict) else {"int8": minimum, "fp16": minimum}
        if metric in _BUILT_IN:
            raise UsageError(f"{entry} has the name of the built-in {metric}. Rename it.")
        if metric not in functions or not _takes_two(functions[metric]):
            raise UsageError(f"{entry} names no function of two arguments. {_FORM}")
        if set(both) != {"int8", "fp16"} or not all(map(_is_number, both.values())):
            raise UsageError(f"{entry} has no finite minimum for INT8 and FP16. {_FORM}")
        minimums[metric] = both
    return minimums


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and isinstance(value, int | float) and abs(value) < math.inf


def _takes_two(arguments: ast.arguments) -> bool:
    most = len(arguments.posonlyargs) + len(arguments.args)
    required = most - len(arguments.defaults)
    return required <= 2 and (most >= 2 or bool(arguments.vararg)) and all(arguments.kw_defaults)


@contextmanager
def _guarded(file: str, action: str) -> Iterator[None]:
    """Run the user's code. What it prints, and what its exceptions say, may quote data."""
    try:
        with _silenced():
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if inspect.getfile(frame) == _MODULE]
        where = f" at line {lines[-1]}" if lines else ""
        raise UsageError(
            f"{file}: {action} raised {type(error).__name__}{where}. Its message is not shown, as "
            "it may quote data. Try the file by itself on the model's outputs, and correct it."
        ) from None


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard what Python code and native libraries write to the standard streams."""
    with ExitStack() as stack:
        nowhere = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
        for descriptor in (1, 2):
            with suppress(OSError):  # It is closed already.
                saved = os.dup(descriptor)
                stack.callback(os.close, saved)
                stack.callback(os.dup2, saved, descriptor)
                os.dup2(nowhere.fileno(), descriptor)
        stack.enter_context(redirect_stdout(nowhere))
        stack.enter_context(redirect_stderr(nowhere))
        yield
