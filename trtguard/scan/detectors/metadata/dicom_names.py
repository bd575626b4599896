"""Names as DICOM spells them, family^given, wherever they have been copied to."""

import re
from collections.abc import Iterator

from trtguard.scan.detectors.metadata.dicom_profile import is_stand_in

_NAME_PART = r"(?:[^\W\d_](?:[^\W\d_]|['-])+|[\u4e00-\u9fff])"
_DICOM_NAME = re.compile(rf"(?<![^\W\d_]){_NAME_PART} ?\^ ?{_NAME_PART}(?:\^[^\W\d_]*)*(?!\w)")
# Scanners name their protocols in the same way, as in Head^Routine.
_PROTOCOL = re.compile(
    r"(?i)\b(head|brain|neuro|neck|chest|thorax|lung|cardiac|heart|breast|abdomen|abd|pelvis|liver"
    r"|prostate|spine|knee|shoulder|hip|extremities|vascular|body|wholebody|routine|research"
    r"|specials|private|general|clinical|protocols?|study|phantom|pet|ct|mri?|mm|cm)\b"
)


def dicom_names(text: str) -> Iterator[re.Match[str]]:
    for name in _DICOM_NAME.finditer(text) if "^" in text else ():
        if not _PROTOCOL.search(name[0]) and not is_stand_in(name[0]):
            yield name
