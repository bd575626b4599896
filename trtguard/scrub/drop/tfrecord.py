"""The records of a TFRecord file, which stay byte for byte."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from trtguard.formats.arrays import is_string
from trtguard.formats.source import open_source
from trtguard.formats.text.decoding import decode_value
from trtguard.formats.tfrecord import messages
from trtguard.formats.tfrecord.framing import framed
from trtguard.formats.tfrecord.records import records
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.rewriters.interface import Original


class Examples(Records):
    unit = "record"

    def __init__(self, original: Original) -> None:
        with open_source(io.BytesIO(original.data), original.tools.options) as source:
            self._records = [record for record, _ in records(source)]
        self.count = len(self._records)

    def select(self, rows: Sequence[int]) -> bytes:
        return b"".join(framed(self._records[row]) for row in rows)

    def values(self) -> Iterable[tuple[int, Any]]:
        for row, record in enumerate(self._records):
            example, is_whole = messages.parse_example(record)
            for feature in messages.features_of(example) if is_whole else ():
                steps = [list(map(_as_text, step)) for step in feature.steps]
                yield row, {decode_value(feature.name): steps}


def _as_text(value: object) -> object:
    return decode_value(value) if isinstance(value, bytes) and is_string(value) else value
