"""Finds a value again on its line, however it is spelled there: an address in a host name."""

import ipaddress
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trtguard.runtime.letters import is_word_boundary, letters_and_digits
from trtguard.runtime.logs.interface import IMAGE_PATH, IP_ADDRESS, PEOPLE_RULES, LogValue
from trtguard.runtime.patterns import DAEMON_ACCOUNTS
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.runtime.regexes import re

_SHORTEST_WORD = 3
_SHORTEST_NUMBER, _SHORTEST_IN_HOST = 6, 4
_DISTINCTIVE = 7  # A name of this many letters counts inside a longer word too.
_MOST_VALUES = 256  # Of one line. Each is searched for by itself.
_REACH = 4096  # Beyond that many, a value is searched for only this near.

# Blanked before the search: placeholders, escaped signs, colours, and the month of a date.
_NOT_TEXT = re.compile(
    rf"{PLACEHOLDER.pattern}|%(?:2[0-9A-Fa-f]|3[Aa]|40|5[CcFf])|\x1b\[[\d;]*m"
    r"|\b(?:Jan|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?=[ /]{1,2}\d)"
)
_ONE_FIELD = re.compile(r"""[^"\[\]{}=]*""")
_REST_OF_HOST = re.compile(r"[\w-]{0,63}+(?:\.[\w-]{1,63}+){0,8}\.[A-Za-z]{2}")
_LETTERS = re.compile(r"[^\W\d_]*+")
_NOBODY = re.compile(DAEMON_ACCOUNTS)
_WORD = re.compile(r"[^\W\d_]+")


def respellings(text: str, found: Sequence[LogValue]) -> Iterator[LogValue]:
    """Each place that spells a found value on that value's line. `found` is in order."""
    first = 0
    while first < len(found):
        start = text.rfind("\n", 0, found[first].start) + 1
        end = text.find("\n", found[first].start) + 1 or len(text)
        last = first + 1
        while last < len(found) and found[last].start < end:
            last += 1
        if len({each.value for each in found[first:last]}) <= _MOST_VALUES:
            yield from _between(text, start, end, found[first:last])
        else:
            for group in range(first, last, _MOST_VALUES):
                near = found[group : min(last, group + _MOST_VALUES)]
                around = max(start, near[0].start - _REACH), min(end, near[-1].end + _REACH)
                yield from _between(text, *around, near)
        first = last


def _between(text: str, first: int, last: int, found: Sequence[LogValue]) -> Iterator[LogValue]:
    line = _NOT_TEXT.sub(lambda match: " " * len(match[0]), text[first:last])
    letters, offsets = letters_and_digits(line)
    for each in {each.value: each for each in found}.values():
        for spelling, needs_host in _spellings(each):
            place = letters.find(spelling)
            while place >= 0:
                start, end = offsets[place], offsets[place + len(spelling) - 1] + 1
                is_new = first + start < each.start or first + end > each.end
                if (
                    is_new
                    and (not needs_host or _is_in_host(line, start, end))
                    and (word := _whole(line, start, end, each.rule in PEOPLE_RULES))
                ):
                    yield replace(each, start=first + word[0], end=first + word[1])
                place = letters.find(spelling, place + 1)


def _spellings(found: LogValue) -> Iterator[tuple[str, bool]]:
    """The value's letters and digits in each usual order, and whether only a host name counts."""
    value = found.value
    if found.rule == IP_ADDRESS:
        yield from _address_spellings(value)
        return
    texts = [value]
    if found.rule == IMAGE_PATH:
        texts.append(re.split(r"[/\\]", value.partition("?")[0])[-1])
    elif found.rule in PEOPLE_RULES:
        name = value.partition("@")[0].rpartition("\\")[2]
        words = _WORD.findall(name)
        parts = [name]
        if len(words) > 1:
            given, family = words[0], words[-1]
            parts += [*words, family + given, given[0] + family, family + given[0]]
        texts += (part for part in parts if not _NOBODY.fullmatch(part))
    elif value.startswith("+"):  # A phone number, which is dialled without its country's code too.
        texts += (re.sub(r"\D", "", value)[length:] for length in (1, 2, 3))
    for spelling in {letters_and_digits(text)[0] for text in set(texts)}:
        if len(spelling.encode()) >= (_SHORTEST_NUMBER if spelling.isdigit() else _SHORTEST_WORD):
            yield spelling, False


def _address_spellings(value: str) -> Iterator[tuple[str, bool]]:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return
    octets, digits = address.packed, address.packed.hex()
    if address.version == 6:
        groups = "".join(f"{int(group, 16):x}" for group in address.exploded.split(":"))
        texts = {digits, digits[::-1], groups, address.compressed.replace(":", "")}
        yield from ((text, False) for text in texts)
        return
    yield from ((text, False) for text in (digits, octets[::-1].hex(), str(int(address))))
    # Providers name a host for all of its address, or for its end, in either order.
    for part in (octets, octets[1:], octets[2:]):
        for order in (part, part[::-1]):
            plain, padded = "".join(map(str, order)), "".join(f"{octet:03}" for octet in order)
            for text in {plain, padded}:
                if len(text) >= _SHORTEST_IN_HOST:
                    yield text, len(part) < 4 or len(text) < _SHORTEST_NUMBER


def _is_in_host(line: str, start: int, end: int) -> bool:
    is_in_number = line[max(start - 2, 0) : start].rstrip(".").isdigit()
    return not is_in_number and bool(_REST_OF_HOST.match(line, end))


def _whole(line: str, start: int, end: int, is_name: bool) -> tuple[int, int] | None:
    """The word that this stretch spells, or None if it is a chance part of something else."""
    if not _ONE_FIELD.fullmatch(line, start, end):
        return None
    if is_name and line[start:end].isalpha():
        ending = _LETTERS.match(line, end)
        assert ending
        is_possessive = ending[0] == "s" and is_word_boundary(line, start)
        if is_possessive or (end - start >= _DISTINCTIVE and line[start:end].isascii()):
            while start and line[start - 1].isalpha() and not is_word_boundary(line, start):
                start -= 1
            while end < ending.end() and not is_word_boundary(line, end):
                end += 1
    elif line.endswith(("0", "0x"), 0, start):  # A trunk prefix, padding, or the mark of hex.
        start -= 1 if line[start - 1] == "0" else 2
    is_whole = is_word_boundary(line, start) or line.endswith(("\\n", "\\t"), 0, start)
    return (start, end) if is_whole and is_word_boundary(line, end) else None
