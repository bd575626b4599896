"""Looking at every file and every name of a run. What it all means is for `judgement`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from trtguard.core import progress
from trtguard.core.report import Advice, Unscanned
from trtguard.scan.masking.file_names import Names
from trtguard.scan.masking.paths import parts_of, scanned_parts
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.result_cache import Recall
from trtguard.scan.run.synthetic import SyntheticSets
from trtguard.scan.run.targets import ScanTarget
from trtguard.scan.run.workers.jobs import Answer, FileJob, Job, Reading, Setup, TextsJob, Workers
from trtguard.scan.run.workers.pool import local_workers

_NAMES_PER_JOB = 512


@dataclass(frozen=True)
class Session:
    setup: Setup
    workers: Workers
    cache: Cache


@contextmanager
def open_session(setup: Setup) -> Iterator[Session]:
    settings = setup.config.scan
    enabled_rules(setup.config.rules)  # A misspelt rule is an error before any work.
    if settings.scheduler:
        from trtguard.scan.run.workers.cluster import connect

        with connect(settings.scheduler, setup) as cluster:
            yield Session(setup, cluster, Cache(None))
        return
    cache = Cache(policy_digest(setup.config, setup.tokenizer) if settings.cache else None)
    try:
        yield Session(setup, local_workers(setup, settings.jobs), cache)
    finally:
        cache.close()


@dataclass
class Survey:
    """Clean files with clean names leave nothing here but their count. No name is masked yet."""

    names: Names
    files: int = 0
    answers: dict[ScanTarget, Answer] = field(default_factory=dict)
    badly_named: list[ScanTarget] = field(default_factory=list)
    missed: list[Unscanned] = field(default_factory=list)
    synthetic: set[ScanTarget] = field(default_factory=set)
    advice: list[Advice] = field(default_factory=list)


def survey(
    entries: Iterable[ScanTarget | Unscanned], session: Session, total: int | None = None
) -> Survey:
    with progress.progress("Scanning files", total) as advance:
        return _Surveyor(session, advance).run(iter(entries))


class _Surveyor:
    def __init__(self, session: Session, advance: Callable[[int], None]) -> None:
        self._session, self._advance = session, advance
        self._survey = Survey(Names(session.cache))
        self._sets = SyntheticSets(session.setup.config, session.cache)
        self._recall = Recall(session.cache, session.setup)
        self._targets: dict[Job, list[ScanTarget]] = {}
        self._recalled: dict[
            ScanTarget, str
        ] = {}  # The key that each one's digests were made under.

    def run(self, entries: Iterator[ScanTarget | Unscanned]) -> Survey:
        self._work(self._jobs(entries))
        self._agree_on_one_key()
        survey = self._survey
        survey.synthetic, survey.advice = self._sets.synthetic, self._sets.advice
        for target, answer in survey.answers.items():
            for index in answer.telling_parts:
                survey.names.hide(parts_of(target.origin.name)[index])
        return survey

    def _work(self, jobs: Iterable[Job]) -> None:
        jobs = iter(jobs)
        for job, answer in self._session.workers.run(jobs, lambda: self._advance(0)):
            targets = self._targets.pop(job)
            if isinstance(job, TextsJob):
                self._survey.names.learn(job, answer)
                self._note_names(targets)
            elif isinstance(job, FileJob):
                self._recall.keep(job, answer)
                self._note(targets[0], answer)
        if next(jobs, None) or self._targets:
            raise RuntimeError("A job got no answer, and its file would have passed as clean.")

    def _jobs(self, entries: Iterator[ScanTarget | Unscanned]) -> Iterator[Job]:
        while batch := list(islice(entries, _NAMES_PER_JOB)):
            missed = [entry for entry in batch if isinstance(entry, Unscanned)]
            targets = [entry for entry in batch if isinstance(entry, ScanTarget)]
            self._survey.missed += missed
            self._survey.files += len(batch)
            yield from self._name_jobs(targets, [entry.file for entry in missed])
            for target in targets:
                held = target.reading is Reading.DATA and self._sets.hold(target)
                if not (held or target.covered):
                    yield from self._file_jobs(target)
        for target in self._sets.release():
            yield from self._name_jobs([], [target.origin.name] * isinstance(target.source, bytes))
            yield from self._file_jobs(target)
        yield from self._name_jobs([], [advice.file for advice in self._sets.advice])

    def _name_jobs(self, targets: list[ScanTarget], paths: list[str]) -> Iterator[Job]:
        names = [part for path in paths for part in parts_of(path)]
        for origin in (target.origin for target in targets):
            names += (*parts_of(origin.name), *parts_of(origin.relative), *scanned_parts(origin))
        if job := self._survey.names.job(names):
            self._targets[job] = targets
            yield job
        else:
            self._note_names(targets)

    def _file_jobs(self, target: ScanTarget, *, fresh: bool = False) -> Iterator[Job]:
        parts = tuple(parts_of(target.origin.name))
        job = FileJob(_size(target), target.source, target.origin.name, target.reading, parts)
        if not fresh and (recalled := self._recall.find(job)):
            answer, key = recalled
            if answer.has_digests:
                self._recalled[target] = key
            self._note(target, answer)
        else:
            self._targets[job] = [target]
            yield job

    def _note(self, target: ScanTarget, answer: Answer) -> None:
        self._advance(1)
        if answer.occurrences or answer.problems or answer.notes:
            self._survey.answers[target] = answer
        else:
            self._survey.answers.pop(target, None)

    def _note_names(self, targets: list[ScanTarget]) -> None:
        names = self._survey.names
        if names.masked:
            self._survey.badly_named += [
                target
                for target in targets
                if any(part in names.masked for part in scanned_parts(target.origin))
            ]

    def _agree_on_one_key(self) -> None:
        """With no lasting key, the cache holds digests under the keys of earlier runs.

        One value must have one fingerprint in a report, so those serve only if nothing else has
        a digest. They are then keyed again, to be of this run alone.
        """
        survey, key = self._survey, self._session.setup.key
        if key.lasting or not self._recalled:
            return
        fresh = any(a.has_digests for t, a in survey.answers.items() if t not in self._recalled)
        if fresh or survey.names.occurrences or len(set(self._recalled.values())) > 1:
            self._work(job for t in self._recalled for job in self._file_jobs(t, fresh=True))
            return
        for target in self._recalled:
            answer = survey.answers[target]
            digests = {occurrence.digest for occurrence in answer.occurrences}
            new = {digest: digest and key.of_value(digest) for digest in digests}
            occurrences = [old._replace(digest=new[old.digest]) for old in answer.occurrences]
            survey.answers[target] = replace(answer, occurrences=occurrences)


def _size(target: ScanTarget) -> int:
    if target.size is None and isinstance(target.source, Path):
        try:
            return target.source.stat().st_size
        except OSError:  # Reading it will say why.
            return 0
    return target.size or 0
