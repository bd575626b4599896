"""No reader takes a fault of the machine for damage, and none takes damage for such a fault."""

import errno
import io
import os
import resource
import struct
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import feather

from tests.support.containers import (
    COLOUR,
    PICTURE_PLACES,
    TEXT_PLACES,
    WRAPPERS,
    arrow_stream,
    picture,
    written,
)
from tests.support.faults import linux_only
from tests.support.scans import write
from trtguard.core.child import Child
from trtguard.core.errors import MachineError
from trtguard.core.faults import machine_fault
from trtguard.formats.items import Unreadable
from trtguard.formats.read import choose_reading, read
from trtguard.formats.source import ReadOptions

OPTIONS = ReadOptions()
FILES = {
    **{name: lambda write=write: write("a note") for name, write in TEXT_PLACES.items()},
    **{
        f"{name} picture": lambda write=write: write(COLOUR)
        for name, write in PICTURE_PLACES.items()
    },
    **{f"in {name}": lambda wrap=wrap: wrap("a.txt", b"a note") for name, wrap in WRAPPERS.items()},
}


class FailingDisk(io.RawIOBase):
    """A file of which one read fails."""

    def __init__(self, data, failing, error):
        self._file, self.left, self._error = io.BytesIO(data), failing, error
        self.seek, self.tell = self._file.seek, self._file.tell

    def readinto(self, buffer):
        self.left -= 1
        if self.left == -1:
            raise self._error
        return self._file.readinto(buffer)

    def readable(self):
        return True

    def seekable(self):
        return True


@pytest.mark.parametrize("make", FILES.values(), ids=FILES)
def test_whichever_read_fails_the_fault_comes_through(make):
    name, data = make()
    for failing in count():
        error = MemoryError() if failing % 3 == 2 else OSError(errno.EIO, "Input/output error")
        disk = FailingDisk(data, failing, error)
        try:
            list(read(disk, OPTIONS, name=name))
        except Exception as raised:
            assert machine_fault(raised) == machine_fault(error)
        else:
            assert disk.left >= 0, f"read {failing} failed unnoticed"
            break
    assert failing


def test_a_failed_read_does_not_change_the_format_that_is_chosen():
    with pytest.raises(OSError, match="Stale"):
        choose_reading(FailingDisk(b"a,b\n", 0, OSError(errno.ESTALE, "Stale")), OPTIONS, "a.csv")


def reasons(path):
    return [item.reason for item in read(path, OPTIONS) if isinstance(item, Unreadable)]


def test_a_file_that_claims_a_huge_size_is_damaged():
    table = pa.table({"a": np.zeros(1000, np.int64)})
    packed = written(lambda file: feather.write_feather(table, file, compression="lz4"))
    stream = arrow_stream({"a": np.zeros(1000, np.int64)})
    for data in (packed, stream):
        claiming = data.replace(struct.pack("<q", 8000), struct.pack("<q", 1 << 55))
        assert claiming != data
        assert "damaged" in reasons(write("a.arrow", claiming))[0]


@linux_only
@pytest.mark.parametrize("format", ["WEBP", "JPEG"])
def test_a_decoder_that_is_refused_memory_does_not_make_a_picture_damaged(format):
    options = {"progressive": True, "subsampling": 0, "lossless": True, "method": 0}
    small = write("small", picture(format, **options))
    large = write("large", picture(format, np.zeros((6000, 6000, 3), np.uint8), **options))
    with Child(quiet=True) as child:
        assert child.call(reasons, small.absolute()) == []
        most = psutil.Process(child.call(os.getpid)).memory_info().vms + (280 << 20)
        child.call(resource.setrlimit, resource.RLIMIT_AS, (most, most))
        with pytest.raises(MachineError, match="out of memory"):
            child.call(reasons, large.absolute())


def test_column_names_are_not_lost_to_a_lack_of_memory(monkeypatch):
    np.savez("a.npz", X=np.ones((3, 2)), columns=["mrn", "weight"])
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_: np.empty(1 << 60, np.uint8))
    with pytest.raises(MemoryError):
        reasons(Path("a.npz"))
