"""Turns a pickle's records into plain values, for the few names that only describe data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trtguard.formats.pytorch.pickles import Call, PersistentId
from trtguard.formats.pytorch.views import TensorView, element_type

_VALUE_SIZE = 16


@dataclass(frozen=True)
class Pairs:
    """A dictionary, whose keys may be any value."""

    pairs: list[tuple[Any, Any]]


@dataclass(frozen=True)
class Attributed:
    """A value with attributes, which are scanned but are no data."""

    value: Any
    attributes: Any


@dataclass(frozen=True)
class ForeignObject:
    """An object that only its own code could build, and the values that it would be built from."""

    parts: Any


class ObjectBuilder:
    """Builds the values of one pickle, and notes the storages among them."""

    def __init__(self) -> None:
        self.storages: dict[str, TensorView] = {}  # Each as one flat tensor.
        self.keys: set[str] = set()
        self.strings: set[str] = set()  # Those that the values hold or were made from.
        # The size of the values with every repeat written out, which may far exceed the pickle's.
        self.size = 0
        self._built: dict[int, tuple[Any, int]] = {}

    def build(self, record: Any) -> Any:
        self.size += _VALUE_SIZE
        if isinstance(record, str | bytes | bytearray):
            self.size += len(record)
            if isinstance(record, str):
                self.strings.add(record)
            return bytes(record) if isinstance(record, bytearray) else record
        if record is None or isinstance(record, int | float):
            return record
        if id(record) in self._built:
            value, size = self._built[id(record)]
            self.size += size
            return value
        self._built[id(record)], before = (None, 0), self.size  # None stands for a loop.
        value = self._build_container(record)
        self._built[id(record)] = value, self.size - before
        return value

    def _build_container(self, record: Any) -> Any:
        if isinstance(record, dict):
            return self._pairs(record.items())
        if isinstance(record, tuple):
            return tuple(map(self.build, record))
        if isinstance(record, list | set | frozenset):
            return list(map(self.build, record))
        if isinstance(record, PersistentId):
            return self._storage(record)
        if isinstance(record, Call):
            return self._call(record)
        # What is left is a bare name, such as a tensor's type.
        return None if element_type(record.name) else ForeignObject(None)

    def _pairs(self, pairs: Iterable[Any]) -> Pairs:
        built = [(self.build(key), self.build(value)) for key, value in pairs]
        self.keys.update(str(key) for key, _ in built if isinstance(key, str | int))
        return Pairs(built)

    def _parts(self, call: Call) -> list[Any]:
        values = (*call.arguments, *call.states, *call.members)
        return [self._pairs(call.pairs), *map(self.build, values)]

    def _call(self, call: Call) -> Any:
        match call.name, call.arguments, call.states:
            case "collections.OrderedDict", arguments, states:
                value = self._pairs([*(arguments[0] if arguments else ()), *call.pairs])
                return self._attributed(value, *states)
            case "collections.defaultdict", _, []:
                return self._pairs(call.pairs)
            case "torch._utils._rebuild_parameter", [tensor, _, hooks], []:
                return self._attributed(self.build(tensor), hooks)
            case "torch._utils._rebuild_parameter_with_state", [tensor, _, hooks, state], []:
                return self._attributed(self.build(tensor), hooks, state)
            case "torch._tensor._rebuild_from_type_v2", [function, _, arguments, state], []:
                return self._attributed(self._call(function(*arguments)), state)
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2", arguments, []:
                return self._tensor(call, None, *arguments[6:])
            case "torch._utils._rebuild_tensor_v3", arguments, []:
                return self._tensor(call, *arguments[6:])
            case "torch.Size" | "torch.device" | "builtins.complex", _, []:
                return Attributed(None, self._parts(call))
            case "builtins.set" | "builtins.frozenset" | "builtins.bytearray", [inner], []:
                return self.build(inner)
            case "builtins.bytes" | "builtins.bytearray", [], []:
                return b""
            case "_codecs.encode", [str(text), "latin1"], []:  # Protocol 2 has no bytes.
                return self.build(text).encode("latin-1")
            case "numpy.core.multiarray._reconstruct", _, [(_, shape, dtype, is_fortran, data)]:
                return self._array(data, dtype, shape, "F" if is_fortran else "C")
            case "numpy.core.numeric._frombuffer", [data, dtype, shape, order], []:
                return self._array(data, dtype, shape, order)
            case "numpy.core.multiarray.scalar", [dtype, data], []:
                value = self._array(data, dtype, (), "C")
                return value.item() if isinstance(value, np.ndarray) else value
        return ForeignObject(self._parts(call))

    def _attributed(self, value: Any, *attributes: Any) -> Any:
        """The value, with those of the attributes that are not empty."""
        built = (each for each in map(self.build, attributes) if each is not None)
        kept = [each for each in built if not isinstance(each, Pairs) or each.pairs]
        return Attributed(value, kept) if kept else value

    def _storage(self, reference: PersistentId) -> TensorView | ForeignObject:
        match reference.arguments:
            case ["storage", kind, str(key), _, count, *old] if not any(old):
                if dtype := element_type(kind.name):
                    self.strings.update(("storage", key))
                    storage = TensorView(key, dtype, 0, (count,), (1,))
                    return self.storages.setdefault(key, storage)
        return ForeignObject(self._parts(reference))

    def _tensor(self, call: Call, kind: Any, marks: Any = None) -> Any:
        record, offset, shape, strides = call.arguments[:4]
        storage = self.build(record)
        dtype = element_type((kind or record.arguments[1]).name)
        if not (isinstance(storage, TensorView) and dtype):
            return ForeignObject(storage)
        view = TensorView(storage.storage, dtype, offset, tuple(shape), tuple(strides))
        if marks:
            view = replace(view, conjugated=bool(marks.get("conj")), negated=bool(marks.get("neg")))
        return self._attributed(view, *call.arguments[5:6])

    def _array(self, record: Any, kind: Any, shape: Any, order: Any) -> Any:
        """A NumPy array of numbers or strings. One of records or objects is foreign."""
        data = self.build(record)
        code = kind.states[0][1] + kind.arguments[0] if kind.name == "numpy.dtype" else ""
        if re.fullmatch(r"[<>|][biufcSU]\d+", code) and isinstance(data, bytes):
            return np.frombuffer(data, code).reshape(shape, order=order)
        return ForeignObject(data)
