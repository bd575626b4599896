"""A DICOMDIR, which is left out: it points into itself by byte offsets, and to files by name."""

NOTICE = (
    "a DICOMDIR is left out, since it indexes the original files. The pictures load without it, "
    "and dcmmkdir makes a new one."
)
_META = slice(128, 1024)
# The file meta's MediaStorageSOPClassUID, with the class of a media storage directory.
_DIRECTORY_CLASS = b"\x02\x00\x02\x00UI\x14\x001.2.840.10008.1.3.10"


def is_index(data: bytes) -> bool:
    return data[_META].startswith(b"DICM") and _DIRECTORY_CLASS in data[_META]
