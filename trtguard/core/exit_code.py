"""The exit codes that every command shares."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FINDINGS = 1
    USAGE = 2
    NOT_SCANNED = 3
    ACCURACY = 4
    VERIFICATION = 5
    BUILD = 6
    BUG = 70
