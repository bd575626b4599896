"""Reads metadata fields, and the files and documents that their values may hold."""

from collections.abc import Iterator
from dataclasses import replace

from trtguard.formats.dispatch import not_samples, read_source
from trtguard.formats.items import Item, Tag
from trtguard.formats.source import Source
from trtguard.formats.text import encoded
from trtguard.formats.text.prose import LONGEST_TEXT, Cutter


def read_tag(tag: Tag, source: Source) -> Iterator[Item]:
    return not_samples(_read_tag(tag, source))


def _read_tag(tag: Tag, source: Source) -> Iterator[Item]:
    value = tag.value.replace("\0", " ").strip()
    if len(value) > 40 and value.startswith(('{"', "<?xml", "<OME")):
        yield from read_source(source.embedded(value.encode(), tag.at))
        return
    value = yield from encoded.read_embedded(value, source, tag.at, tag.key)
    if len(value) > LONGEST_TEXT:
        yield from Cutter(tag.at, tag.key).cut(value)
    elif value:
        yield replace(tag, value=value)
