"""Checking the names of files and folders, and remembering the masked form of personal ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from trtguard.formats.items import TextKind
from trtguard.scan.masking.paths import mask_whole
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.results import JobResult, Occurrence, Problem
from trtguard.scan.run.workers.interface import TextsJob


@dataclass
class CheckedNames:
    """The names that are personal or could not be checked. Clean ones take no memory here."""

    cache: Cache
    kind: TextKind = TextKind.NAME
    masked: dict[str, str] = field(default_factory=dict)
    occurrences: dict[str, list[Occurrence]] = field(default_factory=dict)
    problems: dict[str, Problem] = field(default_factory=dict)

    def job(self, names: Iterable[str]) -> TextsJob | None:
        """The job that checks these names, or None if they have all been checked before."""
        texts = tuple(
            name
            for name in dict.fromkeys(names)
            if name not in self.occurrences and not self.cache.get("name", self.kind, name)
        )
        return TextsJob(sum(map(len, texts)), texts, self.kind) if texts else None

    def record(self, job: TextsJob, result: JobResult) -> None:
        found: dict[int, list[Occurrence]] = {}
        for occurrence in result.occurrences:
            found.setdefault(occurrence.place, []).append(occurrence)
        problems = {problem.place: problem for problem in result.problems}
        for index, name in enumerate(job.texts):
            if problem := problems.get(index) or problems.get(None):
                self.problems[name] = problem
                self.masked[name] = result.place(problem.place) or mask_whole(name)
            elif index in found:
                self.occurrences[name] = found[index]
                self.masked[name] = result.places[index]
            else:
                # Only clean names are cached: a personal one could be guessed from its digest.
                self.cache.put("name", self.kind, name, value=True)
