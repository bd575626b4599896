"""Loads a pickle as inert records. Each class or function that it names becomes a `Call`."""

import io
import pickle
import pickletools
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import IO, Any, ClassVar, cast

from typing_extensions import Self

from trtguard.formats.source import MB, Source

# Generous sizes in memory of what one instruction makes, and of the class for one name.
_OBJECT_SIZE, _CLASS_SIZE = 96, 2048
_MEMO_WRITES = ("PUT", "BINPUT", "LONG_BINPUT")
_EXTENSIONS = ("EXT1", "EXT2", "EXT4")  # These can get a real object without `find_class`.


class Call:
    """A call that the pickle asks for and that is never made, with all that is done to its result.

    Each name in the pickle is a subclass, since only a class can take every instruction.
    """

    name: ClassVar[str]
    arguments: tuple[Any, ...]
    states: list[Any]
    pairs: list[tuple[Any, Any]]
    members: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        call = super().__new__(cls)
        call.arguments, call.pairs = arguments, list(keywords.items())
        call.states, call.members = [], []
        return call

    def __setstate__(self, state: Any) -> None:
        self.states.append(state)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pairs.append((key, value))

    def append(self, member: Any) -> None:
        self.members.append(member)


class PersistentId(Call):
    """A reference to something outside the pickle, which in PyTorch's files is a storage."""

    name = "persistent id"


@dataclass(frozen=True)
class LoadedPickle:
    value: Any = field(repr=False)
    data: bytes = field(repr=False)
    strings: set[str] = field(repr=False)  # All that it spells, whether or not `value` keeps them.


def load_pickle(source: Source) -> LoadedPickle:
    """Load the pickle at the stream's position, and leave the stream at its end."""
    start = source.stream.tell()
    strings = _check_instructions(source)
    data = source.take_at(start, source.stream.tell() - start)
    value = _InertUnpickler(io.BytesIO(data), source).load()
    return LoadedPickle(value, data, strings)


def _check_instructions(source: Source) -> set[str]:
    """Go through a pickle without running it, since the loader allocates whatever it is told to."""
    stream, strings = source.stream, set()
    bounded = SimpleNamespace(read=source.take, readline=lambda: stream.readline(MB))
    size = 0
    for count, (opcode, argument, _) in enumerate(pickletools.genops(cast(IO[bytes], bounded))):
        if opcode.name in _EXTENSIONS or (opcode.name in _MEMO_WRITES and (argument or 0) > count):
            raise ValueError("no pickler writes this")
        if isinstance(argument, str | bytes | bytearray):
            size += 3 * len(argument)
            if isinstance(argument, str) and opcode.name != "GLOBAL":
                strings.add(argument)
        size += _OBJECT_SIZE
        source.require_memory(size)
    return strings


class _InertUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], source: Source) -> None:
        super().__init__(file, encoding="utf-8", errors="replace")
        self._source = source
        self._classes: dict[str, type[Call]] = {}

    def find_class(self, module: str, name: str) -> type[Call]:
        # Protocol 2 spells the built-ins as Python 2 did, and NumPy 2 renamed a module.
        full = f"{module}.{name}".replace("__builtin__.", "builtins.").replace("._core.", ".core.")
        if full not in self._classes:
            self._source.require_memory(len(self._classes) * _CLASS_SIZE)
            self._classes[full] = type("Call", (Call,), {"name": full})
        return self._classes[full]

    def persistent_load(self, pid: Any) -> Any:
        # The older container names a model's class in this way, with its source code.
        return pid[1] if pid[0] == "module" else PersistentId(*pid)
