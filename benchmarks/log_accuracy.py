"""What `scan-logs` and `redact-logs` miss, and wrongly find, in real logs.

`--data` is a clone of https://github.com/logpai/loghub, or has one as `sources/loghub` (Zhu, He,
He, Liu and Lyu, "Loghub: A Large Collection of System Log Datasets for AI-driven Log Analytics",
ISSRE 2023). The rules were tuned on half of its samples. The other half is model-labelled: a
language model read those logs' templates and values, and wrote the patterns below, before trtguard
had been run on them.
"""

import ipaddress
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks import measure

_TUNED_ON = ("Android", "Apache", "BGL", "HDFS", "OpenSSH", "Spark", "Windows", "Zookeeper")
_ADDRESS, _USER = "public IP address", "user, name or e-mail address"
_QUAD = re.compile(r"(?<![\d.])(?<!version=)(?<!on network )\d{1,3}(?:\.\d{1,3}){3}(?!\d)")
# Beside public addresses with dots. A pattern's group is the value.
_HELD_OUT = {
    "Hadoop": {_USER: r"(?:LeaseRenewer:|/hadoop-yarn/staging/|\\Users\\)(\w+)"},
    "HealthApp": {},
    "HPC": {},
    "Linux": {
        _ADDRESS: r"(?:rhost=|\()(?:[a-z][\w-]*?)??((?:\d{1,3}-){3}\d{1,3}(?=\.)|\d{12}(?=\.)"
        r"|0\d\d(?:\.\d+){3}|[\da-f]{8}(?=\.(?:cable|virtua)))",
        _USER: r"((?<=\(c\) )[A-Z]\w+ [A-Z]\w+|\w+@[\w.]+\.com)",
    },
    "Mac": {
        _ADDRESS: r"(?i)\b(2607(?::[\da-f]{1,4}){7})",
        _USER: r"((?<=/Users/)\w+|\w+(?:@|%40)163\.com)",
    },
    "OpenStack": {},
    "Proxifier": {},
    "Thunderbird": {},
}


def _labels(name: str, line: str) -> Iterator[tuple[str, str]]:
    for quad in _QUAD.findall(line):
        if not re.search(r"\b0\d", quad) and ipaddress.ip_address(quad).is_global:
            yield _ADDRESS, quad
    for kind, pattern in _HELD_OUT[name].items():
        yield from ((kind, value) for value in re.findall(pattern, line))


def _reported_lines(log: Path) -> set[int]:
    command = [*measure.TRTGUARD, "scan-logs", log, "--format", "json", "--no-cache"]
    return {
        each["line"] for each in json.loads(measure.run(command, expect=(0, 1)).out)["findings"]
    }


def _counts(name: str, log: Path, redacted: str) -> Counter[tuple[str, str]]:
    """By kind of value, and under "" for the lines that have no label."""
    counts: Counter[tuple[str, str]] = Counter()
    reported, distinct, left = _reported_lines(log), set(), set()
    lines = zip(log.read_text().splitlines(), redacted.splitlines(), strict=True)
    for number, (line, done) in enumerate(lines, 1):
        labels = list(_labels(name, line))
        for kind, value in labels or [("", "")]:
            counts[kind, "all"] += 1
            counts[kind, "reported"] += number in reported
            counts[kind, "removed"] += value not in done if labels else line != done
        distinct.update(labels)
        left.update(label for label in labels if label[1] in done)
    counts.update((kind, "distinct") for kind, _ in distinct)
    counts.update((kind, "gone") for kind, _ in distinct - left)
    return counts


def main() -> None:
    parser = measure.arguments(__doc__)
    if not (data := parser.parse_args().data):
        parser.error("give --data, a clone of logpai/loghub")
    data = data / "sources/loghub" if (data / "sources/loghub").is_dir() else data
    by_log, failing = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name in (*_HELD_OUT, *_TUNED_ON):
            log, copy = data / name / f"{name}_2k.log", Path(folder, "redacted.log")
            if not log.is_file():
                sys.exit(f"{log} does not exist. Give --data a clone of logpai/loghub.")
            redacted = measure.run([*measure.TRTGUARD, "redact-logs", log]).out
            copy.write_text(redacted)
            failing += [name] if _reported_lines(copy) else []
            if name in _HELD_OUT:
                by_log[name] = _counts(name, log, redacted)
    measure.print_table(
        ("Log", "Value", "Times", "On a reported line", "Removed", "Distinct", "Gone everywhere"),
        (
            (
                name,
                kind,
                *(counts[kind, key] for key in ("all", "reported", "removed", "distinct", "gone")),
            )
            for kind in (_ADDRESS, _USER)
            for name, counts in by_log.items()
            if counts[kind, "all"]
        ),
    )
    print()
    measure.print_table(
        ("Log", "Lines with no label", "Reported", "Changed"),
        (
            (name, *(counts["", key] for key in ("all", "reported", "removed")))
            for name, counts in by_log.items()
        ),
    )
    print(f"\nRedacted logs that fail scan-logs: {', '.join(failing) or 'none'}")


if __name__ == "__main__":
    main()
