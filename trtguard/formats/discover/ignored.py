"""Files that systems and tools leave in folders. They are never data: not scanned, and not used."""

from pathlib import Path

IGNORED_FILES = frozenset(
    {
        ".directory",
        ".ds_store",
        ".dvcignore",
        ".git",
        ".gitattributes",
        ".gitignore",
        ".gitkeep",
        ".keep",
        ".localized",
        "desktop.ini",
        "ehthumbs.db",
        "thumbs.db",
    }
)
IGNORED_FOLDERS = frozenset({".dvc", ".git", ".hg", ".svn", "__pycache__"})
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


def is_ignored_file(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith("._"):
        try:
            if not path.is_file():
                return False
            with path.open("rb") as file:
                return file.read(4) == _APPLE_DOUBLE
        except OSError:  # The walk or the scan says why.
            return False
    return name in IGNORED_FILES


def is_ignored_member(name: str, head: bytes) -> bool:
    *folders, file = name.lower().split("/")
    return (
        file in IGNORED_FILES
        or not IGNORED_FOLDERS.isdisjoint(folders)
        or (file.startswith("._") and head == _APPLE_DOUBLE)
    )
