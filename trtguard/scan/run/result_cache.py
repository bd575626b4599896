"""Keeping a file's result in the cache, and finding it there again."""

from typing import Any, cast

from trtguard.scan.detectors.interface import Remark
from trtguard.scan.masking.paths import parts_of
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run import contents
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.file_scanner import ReadMode
from trtguard.scan.run.results import ColumnDigests, JobResult, Occurrence
from trtguard.scan.run.workers.interface import FileJob

_MOST_OCCURRENCES = 200_000


class ResultCache:
    def __init__(self, cache: Cache, plan: ScanPlan) -> None:
        self._cache, self._key, self._key_id = cache, plan.key, plan.key.id
        self._by_name = bool(plan.settings.raw)  # Raw layouts are chosen by patterns of names.

    def get(self, job: FileJob) -> tuple[JobResult, str] | None:
        """An earlier result for these bytes, and the id of the key that its digests are under."""
        if not self._cache.in_use or isinstance(job.source, str):
            return None
        try:
            # Under another suffix, a model with external data misses the cache.
            is_model = job.mode is ReadMode.MODEL or job.name.lower().endswith(".onnx")
            sha256 = contents.content_digest(job.source, model=is_model)
        except OSError:
            return None
        entry = self._cache.get(*self._entry(job, sha256, has_digests=False))
        entry = entry or self._cache.get(*self._entry(job, sha256, has_digests=True))
        if not entry:
            return None
        found, remarked, places, in_columns, key_id = cast(list[Any], entry)
        occurrences, remarks = [*map(Occurrence._make, found)], [*map(Remark._make, remarked)]
        columns = {index: ColumnDigests._make(digests) for index, digests in in_columns}
        return JobResult(occurrences, [], remarks, places, sha256, columns=columns), key_id

    def put(self, job: FileJob, result: JobResult) -> None:
        """Keep a result under the digest of what the worker read, unless the scan was partial."""
        if result.problems or len(result.occurrences) > _MOST_OCCURRENCES:
            return
        entry = self._entry(job, result.sha256, has_digests=result.has_digests)
        columns = [*result.columns.items()]
        value = result.occurrences, result.remarks, result.places, columns, self._key_id
        self._cache.put(*entry, value=value)

    def forget(self, job: FileJob, result: JobResult) -> None:
        self._cache.put(
            *self._entry(job, result.sha256, has_digests=result.has_digests), value=None
        )

    def _entry(self, job: FileJob, sha256: str, *, has_digests: bool) -> tuple[object, ...]:
        parts = parts_of(job.name)
        hint = job.name if self._by_name else "".join(parts[-1:]).lower().split(".")[1:][-2:]
        entry = "file", sha256, job.mode, hint
        return (*entry, self._key.lasting and self._key_id) if has_digests else entry
