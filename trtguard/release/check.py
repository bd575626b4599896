"""The result of one check of a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str
    cause: str = ""  # Why it failed, for the ledger, so without any path, which may be personal.


def check_of(name: str, problems: Sequence[str], fine: str, step: str) -> Check:
    """A check that fails with its problems and the next step, or else passes and says `fine`."""
    if problems:
        cause = "; ".join(problems)
        return Check(name, False, f"{cause}. {step}", cause)
    return Check(name, True, fine)
