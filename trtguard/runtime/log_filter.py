"""Keeps tensors, boxes, prompts, picture paths and identifiers out of `logging`'s output."""

import logging
import re
import secrets
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from trtguard.runtime.keys import VARIABLE, chosen_key
from trtguard.runtime.logs import arrays
from trtguard.runtime.logs.interface import Style
from trtguard.runtime.logs.messages import MessageRedactor
from trtguard.runtime.logs.prompt_keys import is_model_record, is_prompt_key
from trtguard.runtime.placeholders import REDACTED

_PLAIN = frozenset({str, int, float, bool, type(None), np.float32, np.float64, np.int64})
_SHAPES = (tuple, list)
_CONTAINERS = (list, tuple, set, frozenset, deque)
_STANDARD = frozenset(vars(logging.LogRecord("", 0, "", 0, "", (), None)))
_NOT_EXTRAS = _STANDARD | {"message", "asctime"}  # An earlier handler's formatter adds these.
_DEEPEST = 16
# Each large argument is formatted as one private-use character, and described afterwards.
_FIRST_MARK = 0x10F000
_MARK = re.compile("[\U0010f000-\U0010fffd]")


class RedactingFilter(logging.Filter):
    """Rewrites a record's message, arguments, extras, exception and stack.

    Add it to each handler: a logger's own filters never see the records of its children.
    Embeddings are hashed with `key`, else TRTGUARD_PSEUDONYM_KEY, else a key made for this filter.
    `frame_size`, as width and height, lets boxes become relative instead of being removed.
    With `pseudonyms`, addresses and users become keyed pseudonyms, which needs a lasting key.
    """

    def __init__(
        self,
        *,
        key: bytes | str | None = None,
        frame_size: tuple[int, int] | None = None,
        pseudonyms: bool = False,
    ) -> None:
        super().__init__()
        if frame_size is not None and (len(frame_size) != 2 or min(frame_size) < 1):
            raise ValueError("frame_size must be a width and a height in pixels.")
        key = chosen_key(key)
        if pseudonyms and not key:
            raise ValueError(f"Pseudonyms need a secret key. Pass `key`, or put one in {VARIABLE}.")
        self._style = Style(key or secrets.token_bytes(32), frame_size, pseudonyms)
        self._redact = MessageRedactor(self._style).redact

    def filter(self, record: logging.LogRecord) -> bool:
        try:
            self._clean_message(record)
            if record.exc_info or record.exc_text or record.stack_info:
                self._clean_traces(record)
            if len(record.__dict__) != len(_STANDARD):
                self._clean_extras(record)
        except Exception as error:
            _withhold(record, error)
        return True

    def _clean_message(self, record: logging.LogRecord) -> None:
        args = record.args
        if type(record.msg) is str and type(args) is tuple and _are_small(args):
            message = record.getMessage()
            if (done := self._redact(message)) is message:
                return
        elif isinstance(record.msg, Mapping) and not args:
            record.msg = self._cleaned(record.msg, "")  # JSON formatters want it to stay one.
            return
        else:
            message, is_whole = self._formatted(record)
            if (done := self._redact(message)) is message and is_whole:
                return
        kept = self._arguments_for(record, done)
        record.msg, record.args = (record.msg, kept) if kept else (done, ())
        if "message" in record.__dict__:
            record.message = done

    def _formatted(self, record: logging.LogRecord) -> tuple[str, bool]:
        """The message with large values described, and whether there were none."""
        large: list[Any] = []
        template, args = _marked(record.msg, large), _marked(record.args, large)
        if not large:
            return record.getMessage(), True
        text = str(template) % args if args else str(template)

        def describe(mark: re.Match[str]) -> str:
            if (index := ord(mark[0]) - _FIRST_MARK) >= len(large):
                return REDACTED
            before = text[max(0, mark.start() - 200) : mark.start()]
            return arrays.describe(large[index], _MARK.sub("]", before), self._style)

        return _MARK.sub(describe, text), False

    def _arguments_for(self, record: logging.LogRecord, message: str) -> tuple[object, ...]:
        """Arguments that give `message`, if there are any. uvicorn's formatter unpacks them."""
        args = record.args
        if type(record.msg) is str and type(args) is tuple and _are_small(args):
            kept = tuple(self._redact(arg) if isinstance(arg, str) else arg for arg in args)
            with suppress(TypeError, ValueError):
                if kept and record.msg % kept == message:
                    return kept
        return ()

    def _clean_traces(self, record: logging.LogRecord) -> None:
        if record.exc_info and not record.exc_text:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
        # The exception itself must go too, or a formatter would spell it out again.
        if record.exc_text and (done := self._redact(record.exc_text)) is not record.exc_text:
            record.exc_info, record.exc_text = None, done
        if record.stack_info:
            record.stack_info = self._redact(record.stack_info)

    def _clean_extras(self, record: logging.LogRecord) -> None:
        fields = record.__dict__
        extras = {name: fields[name] for name in fields.keys() - _NOT_EXTRAS}
        prompts = _prompt_keys(extras)
        for name, value in extras.items():
            fields[name] = REDACTED if name in prompts else self._cleaned(value, name)

    def _cleaned(self, value: Any, key: str, parents: tuple[int, ...] = ()) -> Any:
        """The value itself if it is clean. The caller's containers are never changed."""
        if type(value) in _PLAIN:
            return self._checked_as_text(value, key, str(value))
        if id(value) in parents or len(parents) > _DEEPEST:
            return REDACTED
        parents = (*parents, id(value))
        if arrays.is_large(value):
            text = arrays.describe(value, f"{key}: ", self._style)
            is_printed = text[1:2] not in ("t", "e")  # And not a tensor's or embedding's summary.
            return self._checked_as_text(value if is_printed else text, key, text)
        if isinstance(value, Mapping):
            prompts = _prompt_keys(value)
            items = {
                self._cleaned(name, "", parents): (
                    REDACTED if name in prompts else self._cleaned(item, str(name), parents)
                )
                for name, item in value.items()
            }
            is_same = len(items) == len(value) and all(
                name in items and items[name] is item for name, item in value.items()
            )
            value = value if is_same else items
            if not all(type(item) in (int, float) for item in items.values()):
                return value
        elif isinstance(value, _CONTAINERS):
            parts = [self._cleaned(item, key, parents) for item in value]
            if any(part is not item for part, item in zip(parts, value, strict=True)):
                return parts
        # Formatters show an object either way, and numbers may be a box only when taken together.
        cleaned = self._checked_as_text(value, key, str(value))
        if cleaned is value and self._checked_as_text(value, key, repr(value)) is not value:
            return str(value)
        return cleaned

    def _checked_as_text(self, value: Any, key: str, text: str) -> Any:
        """`value` if its text is clean under this key, and else the redacted text."""
        label = f"{key}: " if key else ""
        is_quoted = type(value) is str and bool(key) and '"' not in text
        whole = f'{label}"{text}"' if is_quoted else label + text
        if (done := self._redact(whole)) is whole:
            return value
        if not done.startswith(label):
            return REDACTED
        return done[len(label) + 1 : -1] if is_quoted else done[len(label) :]


def _are_small(args: tuple[object, ...]) -> bool:
    """Whether they are plain values and shapes, as in most log calls."""
    for arg in args:
        if type(arg) not in _PLAIN and not (
            isinstance(arg, _SHAPES) and len(arg) < 16 and _PLAIN.issuperset(map(type, arg))
        ):
            return False
    return True


def _prompt_keys(fields: Mapping[Any, Any]) -> list[Any]:
    """The keys that hold a prompt or an answer, which the other keys help to tell."""
    filled = [
        name
        for name, value in fields.items()
        if isinstance(value, (str, list, tuple)) and value and is_prompt_key(str(name))
    ]
    if not filled:
        return filled
    # Each short text is kept, because a role or a path may show what the record is.
    outline = ", ".join(
        f"{name}={value[:80]!r}" if isinstance(value, str) else f"{name}=["
        for name, value in fields.items()
    )
    is_request = is_model_record(outline)
    return [name for name in filled if is_prompt_key(str(name), in_model_record=is_request)]


class _Mark:
    def __init__(self, index: int) -> None:
        self._text = chr(min(_FIRST_MARK + index, 0x10FFFD))

    def __repr__(self) -> str:
        return self._text


def _marked(value: Any, large: list[Any], parents: tuple[int, ...] = ()) -> Any:
    """A copy with a mark in the place of each large value, which is added to `large`."""
    if type(value) in _PLAIN or id(value) in parents or len(parents) > _DEEPEST:
        return value
    # The tuple of arguments is no array, however many numbers it holds.
    if (parents or type(value) is not tuple) and arrays.is_large(value):
        large.append(value)
        return _Mark(len(large) - 1)
    count, parents = len(large), (*parents, id(value))
    if isinstance(value, Mapping):
        copy: Any = {name: _marked(item, large, parents) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        items = [_marked(item, large, parents) for item in value]
        copy = items if isinstance(value, list) else tuple(items)
    else:
        return value
    return copy if len(large) > count else value


def _withhold(record: logging.LogRecord, error: Exception) -> None:
    """Leave only the fact that there was a record, so that the loss does not go unnoticed."""
    for name in record.__dict__.keys() - _STANDARD - {"asctime"}:
        setattr(record, name, REDACTED)
    record.msg = f"[record withheld: {type(error).__name__} while redacting it]"
    record.args, record.exc_info, record.exc_text, record.stack_info = (), None, None, None
