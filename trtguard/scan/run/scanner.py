"""Scanning many files: their names and contents go to workers, unless the cache knows them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from trtguard.core import progress
from trtguard.core.errors import UsageError, file_error
from trtguard.core.reading import Reading
from trtguard.core.report import Advice, Unscanned
from trtguard.formats.items import TextKind
from trtguard.scan.masking.found_values import FoundValues
from trtguard.scan.masking.masker import Masker
from trtguard.scan.masking.paths import parts_of, scanned_parts
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run import remote, standard_input
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.file_names import CheckedNames
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.result_cache import ResultCache
from trtguard.scan.run.results import JobResult, Occurrence
from trtguard.scan.run.synthetic import SyntheticSets
from trtguard.scan.run.targets import FileLister, ScanKind, ScanTarget, find_targets
from trtguard.scan.run.workers.interface import FileJob, ScanJob, TextsJob, Workers
from trtguard.scan.run.workers.pool import Pool

_NAMES_PER_JOB = 512
_NOTHING = "there is nothing to scan here; check the path and the exclude patterns"


@dataclass
class ScanResults:
    """What the workers found. Its paths and texts must pass through `masker` to be shown."""

    names: CheckedNames
    masker: Masker
    files: int = 0  # A clean file with a clean name leaves nothing here but this count.
    by_file: dict[ScanTarget, JobResult] = field(default_factory=dict)
    badly_named: set[ScanTarget] = field(default_factory=set)
    missed: list[Unscanned] = field(default_factory=list)
    synthetic: set[ScanTarget] = field(default_factory=set)
    advice: list[Advice] = field(default_factory=list)
    readings: dict[ScanTarget, Reading] = field(default_factory=dict)  # Of a snapshot's files.


@dataclass(frozen=True)
class Scanner:
    plan: ScanPlan
    workers: Workers
    cache: Cache

    def scan(
        self, entries: Iterable[ScanTarget | Unscanned], total: int | None = None
    ) -> ScanResults:
        with progress.progress("Scanning files", total) as advance:
            return _ScanRun(self, advance).run(iter(entries))

    def scan_paths(
        self, paths: Sequence[Path | str], lister: FileLister, kind: ScanKind
    ) -> ScanResults:
        """Scan every file under the paths. If there is none, the paths count as not scanned.

        Among logs, "-" is standard input.
        """
        named = [path for path in paths if kind != "logs" or path != standard_input.PATH]
        for path in named:
            self._require_present(path)
        with ExitStack() as stack:
            piped = [stack.enter_context(standard_input.copied())] if named != [*paths] else []
            files = find_targets(named, lister, kind, self.plan.tokenizer)
            results = self.scan(chain(piped, files))
        if results.files:
            return results
        return replace(self.scan([Unscanned(str(p), _NOTHING) for p in paths or ["."]]), files=0)

    def mask(self, texts: list[str], kind: TextKind = TextKind.PROSE) -> list[str]:
        """Short pieces of prose, or names, with any personal data in them masked."""
        checked = CheckedNames(self.cache, kind)
        if job := checked.job(texts):
            for _, result in self.workers.run([job]):
                checked.record(job, result)
        return [checked.masked.get(text, text) for text in texts]

    def _require_present(self, path: Path | str) -> None:
        if path == "":  # An unset variable in a CI job, which must not mean the working directory.
            raise UsageError("A path is empty. Name a file or a folder.")
        try:
            if not remote.is_url(path):
                Path(path).stat()
        except OSError as error:
            masker = self.scan([Unscanned(str(path), "")]).masker  # The path may be personal.
            raise file_error(masker.path(str(path)), error) from None


@contextmanager
def open_scanner(plan: ScanPlan) -> Iterator[Scanner]:
    settings = plan.settings
    enabled_rules(plan.rules)  # A misspelt rule is an error before any work.
    if settings.scheduler:
        from trtguard.scan.run.workers.cluster import connect

        with connect(settings.scheduler, plan) as cluster:
            yield Scanner(plan, cluster, Cache(None))
        return
    is_cached = settings.cache and not plan.inputs  # A cached result knows of no model.
    policy = policy_digest(plan.rules, settings, plan.tokenizer) if is_cached else None
    with closing(Cache(policy)) as cache:
        yield Scanner(plan, Pool(plan, settings.jobs), cache)


class _ScanRun:
    """The state of one `Scanner.scan`."""

    def __init__(self, scanner: Scanner, advance: Callable[[int], None]) -> None:
        self._workers, self._key, self._advance = scanner.workers, scanner.plan.key, advance
        self._sets = SyntheticSets(scanner.plan.trusted_keys, scanner.cache)
        self._cache = ResultCache(scanner.cache, scanner.plan)
        self._names = CheckedNames(scanner.cache)
        self._runs = scanner.cache
        masker = Masker(FoundValues(self._key), self._names.masked, scanner.plan.settings.encoding)
        self._results = ScanResults(
            self._names, masker, synthetic=self._sets.synthetic, advice=self._sets.advice
        )
        self._pending: dict[ScanJob, list[ScanTarget]] = {}
        self._cached_under: dict[ScanTarget, str] = {}  # The key id of each cached result.

    def run(self, entries: Iterator[ScanTarget | Unscanned]) -> ScanResults:
        self._run_jobs(self._jobs(entries))
        self._unify_cached_digests()
        results = self._results
        in_files = (result.occurrences for result in results.by_file.values())
        occurrences = chain(*in_files, *self._names.occurrences.values())
        found = FoundValues(self._key, (occurrence.loose_digest for occurrence in occurrences))
        results.masker = replace(results.masker, found=found)
        if found and self._runs.in_use:
            self._update_cache(found)
        return results

    def _run_jobs(self, jobs: Iterator[ScanJob]) -> None:
        for job, result in self._workers.run(jobs, lambda: self._advance(0)):
            targets = self._pending.pop(job)
            if isinstance(job, TextsJob):
                self._names.record(job, result)
                self._record_names(targets)
            elif isinstance(job, FileJob):
                self._cache.put(job, result)
                self._record_file(targets[0], result)
        if next(jobs, None) or self._pending:
            raise RuntimeError("A job got no result, and its file would have passed as clean.")

    def _jobs(self, entries: Iterator[ScanTarget | Unscanned]) -> Iterator[ScanJob]:
        while batch := list(islice(entries, _NAMES_PER_JOB)):
            missed = [entry for entry in batch if isinstance(entry, Unscanned)]
            targets = [entry for entry in batch if isinstance(entry, ScanTarget)]
            self._results.missed += missed
            self._results.files += len(batch)
            yield from self._name_job(targets, [entry.file for entry in missed])
            for target in targets:
                if not (self._sets.hold(target) or target.covered):
                    yield from self._file_job(target)
        for target in self._sets.release():
            if isinstance(target.source, bytes):  # A recipe, which need not be among the entries.
                yield from self._name_job([], [target.origin.name])
            yield from self._file_job(target)
        yield from self._name_job([], [advice.file for advice in self._sets.advice])

    def _name_job(self, targets: list[ScanTarget], paths: list[str]) -> Iterator[ScanJob]:
        """The job that checks the names of these files and paths, unless the cache knows them."""
        names = [part for path in paths for part in parts_of(path)]
        for origin in (target.origin for target in targets):
            names += (*parts_of(origin.name), *parts_of(origin.relative), *scanned_parts(origin))
        if job := self._names.job(names):
            self._pending[job] = targets
            yield job
        else:
            self._record_names(targets)

    def _file_job(self, target: ScanTarget, *, use_cache: bool = True) -> Iterator[ScanJob]:
        """The job that scans this file, unless the cache has its result."""
        job = _job_for(target)
        if use_cache and (cached := self._cache.get(job)):
            result, key_id = cached
            if result.has_digests:
                self._cached_under[target] = key_id
            self._record_file(target, result)
        else:
            self._pending[job] = [target]
            yield job

    def _record_file(self, target: ScanTarget, result: JobResult) -> None:
        self._advance(1)
        if target.sha256 and result.reading:
            self._results.readings[target] = result.reading
        if result.occurrences or result.problems or result.remarks:
            self._results.by_file[target] = result
        else:
            self._results.by_file.pop(target, None)

    def _record_names(self, targets: list[ScanTarget]) -> None:
        if masked := self._names.masked:
            named = (t for t in targets if not masked.keys().isdisjoint(scanned_parts(t.origin)))
            self._results.badly_named.update(named)

    def _unify_cached_digests(self) -> None:
        """Give each value one fingerprint, when the key was made up for this run.

        Cached digests are then under the keys of earlier runs, and can mask nothing. They are made
        afresh, unless they are all under one key, are the only digests, and masked nothing when
        the same files were last scanned. Then they are digested again under this run's key.
        """
        cached, by_file = self._cached_under, self._results.by_file
        if self._key.lasting or not cached:
            return
        has_fresh = any(r.has_digests for target, r in by_file.items() if target not in cached)
        is_mixed = has_fresh or self._names.occurrences or len(set(cached.values())) > 1
        if is_mixed or not self._runs.get(*self._identity()):
            self._run_jobs(job for t in cached for job in self._file_job(t, use_cache=False))
            return
        for result in (by_file[target] for target in cached):
            digests = {occurrence.digest for occurrence in result.occurrences}
            new = {digest: digest and self._key.of_value(digest) for digest in digests}
            result.occurrences = [Occurrence(*o[:4], new[o.digest]) for o in result.occurrences]

    def _update_cache(self, found: FoundValues) -> None:
        """Drop each result that spells another file's value, and note whether anything does."""
        for target, result in self._results.by_file.items():
            if any(found.mask(place) != place for place in result.places):
                self._cache.forget(_job_for(target), result)
        if not self._key.lasting:
            is_unmasked = all(self._results.masker.text(t) == t for t in self._shown_texts())
            self._runs.put(*self._identity(), value=is_unmasked)

    def _identity(self) -> tuple[object, ...]:
        """The cache's key for what this scan found and shows. It needs the files to be guessed."""
        digests = sorted(result.sha256 for result in self._results.by_file.values())
        return "repeats no value", digests, sorted(self._shown_texts())

    def _shown_texts(self) -> set[str]:
        """All that a report of this scan takes from the files and their names."""
        results = self._results
        texts = {target.origin.name for target in (*results.by_file, *results.badly_named)}
        for result in results.by_file.values():
            texts.update(result.places, (problem.reason for problem in result.problems))
        texts.update(*((entry.file, entry.reason) for entry in results.missed))
        texts.update(*((advice.file, advice.message) for advice in results.advice))
        return texts


def _job_for(target: ScanTarget) -> FileJob:
    origin = target.origin
    return FileJob(_size(target), target.source, origin.name, target.mode, origin.relative)


def _size(target: ScanTarget) -> int:
    if target.size is None and isinstance(target.source, Path):
        try:
            return target.source.stat().st_size
        except OSError:  # Reading it will say why.
            return 0
    return target.size or 0
