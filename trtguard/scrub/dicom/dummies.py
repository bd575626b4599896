"""Takes the value out of a DICOM attribute so that the file stays conformant.

An attribute of Type 1 must have a value, one of Type 2 must be present, and one of Type 3 may go.
The type depends on the kind of file, so each gets the action of PS3.15 that suits its strictest.
"""

from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset

from trtguard.runtime.placeholders import REDACTED
from trtguard.scan.detectors.metadata.dicom_profile import is_listed, tags_with

_DUMMY = ("D", "Z_D", "X_D", "X_Z_D", "X_Z_U_STAR")
_EMPTY = ("Z", "X_Z")
# The table removes this, but each text item of a structured report must have its text.
_REQUIRED = ("TextValue",)
_DUMMIES: dict[str, object] = {
    "DA": "19000101",
    "DT": "19000101000000",
    "TM": "000000",
    "AS": "000Y",
    "CS": "REDACTED",
    "UR": "urn:redacted",
    "PN": f"{REDACTED}^",
    "OB": bytes(2),
    **dict.fromkeys(("AE", "LO", "LT", "SH", "ST", "UC", "UT"), REDACTED),
}


def needs_value(tag: int) -> bool:
    """Whether the attribute is of Type 1 in some kind of file."""
    return any(tag in tags_with(action) for action in _DUMMY)


def remove_value(dataset: Dataset, element: DataElement) -> None:
    """Put a dummy in the attribute, empty it or delete it."""
    tag = element.tag
    # Nothing is known of the type of one that the table does not list.
    if needs_value(tag) or not is_listed(tag) or element.keyword in _REQUIRED:
        element.value = _DUMMIES.get(element.VR, 0)
    elif any(tag in tags_with(action) for action in _EMPTY):
        element.clear()
    else:
        del dataset[tag]
