"""Replacing a file that other users and processes read: the ledger, or Triton's settings."""

import os
import shutil
from pathlib import Path

from trtguard.core.errors import file_error
from trtguard.core.scratch import private_directory


def replace_file(file: Path, data: bytes) -> None:
    """Unlike write_atomically, it keeps the mode, syncs the rename and sweeps up after a kill."""
    target = file.resolve()
    try:
        with private_directory(target.parent) as private:
            draft = private / target.name
            with draft.open("wb") as output:
                output.write(data)
                output.flush()
                os.fsync(output.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        if os.name == "posix":
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise file_error(file, error, "write") from None
