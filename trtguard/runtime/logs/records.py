"""Tells the first line of a log's record from the further lines of a message."""

from dataclasses import dataclass

from trtguard.runtime.regexes import re

# What Docker, Kubernetes, Compose and the journal put before every line of a process's output.
_WRAPPER = re.compile(
    r'(?P<docker>\{"log":")|\d{4}-\d\d-\d\dT[\d:.]{8,20}+(?:Z|[-+]\d\d:\d\d) std(?:out|err) '
    r"(?:F|(?P<partial>P)) |[\w.-]{1,64}[-_]\d{1,3} {1,32}\| "
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d [\w.-]{1,64} [\w./@-]{1,64}\[\d{1,8}\]: "
)
_COLOUR = r"(?:(?:\x1b|\\u001b)\[[\d;]{0,12}m){0,4}"
_RECORD = re.compile(
    rf"{_COLOUR}(?:\(\w[\w ]{{0,32}} pid=\d|\[?(?:"
    r"(?:\d{2,4}[-/]){1,2}\d{2,4}[T -]\d\d:\d\d|(?:[A-Z][a-z]{2} {1,2}){1,2}\d\d? \d\d:\d\d"
    r"|\d\d:\d\d:\d\d[-.,\] ]|[IWEF]\d{4} \d\d:\d\d|\d{1,5}\.\d\d\.\d{3}\.\d{3} [A-Z] "
    r"|(?:TRACE|DEBUG|VERB|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL|GIN)(?:[\] :]|\x1b)"
    r"|(?:time|ts|level)=|(?:srv |slot|que |res ) [ \w]{12}:|Traceback \(most recent))"
)
_DIGITS = str.maketrans("123456789", "000000000")


@dataclass(frozen=True, slots=True)
class LineStart:
    """What the start of a line says about it."""

    offset: int  # Where the process's own text begins, past any wrapper.
    is_record: bool  # Whether that text starts with a time, a level or the like.
    outline: str  # The start of its first word, with all digits alike.
    in_docker: bool  # Whether that text is a JSON string.
    is_partial: bool  # Whether Kubernetes cut the line, so that the next one has its rest.

    @property
    def is_indented(self) -> bool:
        """Whether it is blank or indented, as the inner lines of printed JSON are."""
        return not self.outline[:1].strip()


def line_start(line: str) -> LineStart:
    wrapper = _WRAPPER.match(line)
    offset = wrapper.end() if wrapper else 0
    outline = line[offset : offset + (1 if line.startswith("{", offset) else 6)]
    return LineStart(
        offset,
        bool(_RECORD.match(line, offset)),
        outline.partition(" ")[0].translate(_DIGITS),
        in_docker=bool(wrapper and wrapper["docker"]),
        is_partial=bool(wrapper and wrapper["partial"]),
    )


def continues(first: LineStart, later: LineStart) -> bool:
    """Whether a later line can be part of the message that began on the first."""
    if later.is_record or bool(later.offset) != bool(first.offset):
        return False
    if first.is_record or later.is_indented:
        return True
    # With only a wrapper, every line looks alike. With an unknown prefix, its outline must do.
    return not first.offset and later.outline != first.outline
