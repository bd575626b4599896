"""Keeping a file's answer in the cache, and finding it there again."""

from pathlib import Path
from typing import Any, cast

from trtguard.core.digests import sha256_bytes
from trtguard.scan.run import contents
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.workers.jobs import Answer, FileJob, Note, Occurrence, Reading, Setup

_MOST_OCCURRENCES = 200_000


class Recall:
    def __init__(self, cache: Cache, setup: Setup) -> None:
        self._cache, self._key = cache, setup.key
        self._key_id = setup.key.id
        self._by_name = bool(setup.config.scan.raw)  # Raw layouts go by patterns of names.

    def find(self, job: FileJob) -> tuple[Answer, str] | None:
        """An earlier answer for these bytes, and the id of the key that its digests are under."""
        if not self._cache.in_use or isinstance(job.source, str):
            return None
        try:
            sha256 = _digest(job.source, job)
        except OSError:
            return None
        entry = self._cache.get(*self._entry(job, sha256, digests=False))
        entry = entry or self._cache.get(*self._entry(job, sha256, digests=True))
        if not entry:
            return None
        occurrences, notes, places, telling_parts, key_id = cast(list[Any], entry)
        found, noted = [Occurrence(*row) for row in occurrences], [Note(*row) for row in notes]
        return Answer(found, [], noted, places, sha256, telling_parts), key_id

    def keep(self, job: FileJob, answer: Answer) -> None:
        """Under the digest of what the worker read. What went wrong may go right next time."""
        if answer.problems or len(answer.occurrences) > _MOST_OCCURRENCES:
            return
        value = answer.occurrences, answer.notes, answer.places, answer.telling_parts, self._key_id
        self._cache.put(*self._entry(job, answer.sha256, digests=answer.has_digests), value=value)

    def _entry(self, job: FileJob, sha256: str, *, digests: bool) -> tuple[object, ...]:
        hint = job.name if self._by_name else "".join(job.parts[-1:]).lower().split(".")[1:][-2:]
        entry = "file", sha256, job.reading, hint
        # Digests hold only under their key, and what gives them away depends on the path.
        return (*entry, self._key.lasting and self._key_id, job.parts) if digests else entry


def _digest(source: Path | bytes, job: FileJob) -> str:
    if isinstance(source, bytes):
        return sha256_bytes(source)
    # Under another name, a model with external data is never found here, and is scanned again.
    model = job.reading is Reading.MODEL or source.suffix.lower() == ".onnx"
    return contents.content_digest(source, model=model)
