"""Telling the machine's faults, such as a full disk, from a file's damage and from bugs.

A reviewer may waive a damaged file. A fault of the machine says nothing about the file, whose
content would then pass unread, so it must never be reported as damage.
"""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from trtguard.core.distribution import how_to_install

OUT_OF_MEMORY = "the machine ran out of memory; use fewer --jobs, or give it more memory"
_DISK_FULL = "the disk is full; free some space, or point TMPDIR and the output at a larger disk"
_DISK_FAILED = "the disk or the network share gave an I/O error; check it, and try again"
_NO_THREAD = "no more threads or processes can be started; raise the limits on them and on memory"
_NO_FILE = "too many files are open; use fewer --jobs, or raise the limit (ulimit -n)"

_RESOURCES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), _DISK_FULL),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), _NO_FILE),
    **dict.fromkeys((errno.EIO, errno.ESTALE), _DISK_FAILED),
    errno.ENOMEM: OUT_OF_MEMORY,
    errno.EAGAIN: _NO_THREAD,
}
# What can be wrong with a path, and the next step.
_PATHS = {
    **dict.fromkeys((errno.EACCES, errno.EPERM), "check its permissions and its folder's"),
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.EISDIR), "check that nothing moves it"),
    errno.ELOOP: "mend or remove the link",
    errno.ENAMETOOLONG: "move it to a shorter path",
}
# A damaged offset in a file makes `seek` fail with these.
_BAD_ARGUMENTS = (errno.EINVAL, errno.EOVERFLOW)
_SPARE_MEMORY = 128 << 20
_BYTES_PER_PIXEL = 16  # JPEG 2000 holds four bytes for each channel.

# Native libraries raise one type for every failure, so only their wording tells the cause.
_NATIVE_MEMORY = (
    r"(?i)bad_alloc|bad allocation|out of memory|cannot allocate memory|insufficient memory"
    r"|failed to allocate|unable to allocate|can't allocate"
    r"|memory allocation failed(?! for on disk)"  # That is HDF5 on a header with a damaged length.
    r"|failed to map segment|cannot map zero-fill"
)
_NATIVE_THREAD = (
    r"(?i)can't (?:start|spawn) new thread|pthread_create failed|failed to launch worker thread"
    r"|resource temporarily unavailable"
)


def machine_fault(error: BaseException) -> str | None:
    """The cause and the next step, if an error is the machine's fault and no file's."""
    if fault := resource_fault(error):
        return fault
    # Only a direct cause counts here: libraries look for optional files and modules, and go on.
    for cause in (error, error.__cause__):
        if isinstance(cause, ImportError):
            library = (cause.name or "").partition(".")[0] or "that it needs"
            return f"the library {library} cannot be loaded; {how_to_install(library)}"
        if isinstance(cause, OSError) and _number(cause) not in (None, *_BAD_ARGUMENTS):
            return f"it cannot be opened: {path_fault(cause)}"
    # Native code that is refused memory reports all manner of other things.
    is_foreign = not type(error).__module__.startswith("trtguard.")
    return OUT_OF_MEMORY if is_foreign and not _has_free_memory(_SPARE_MEMORY) else None


def resource_fault(error: BaseException) -> str | None:
    """The cause and the next step, if memory, threads or a disk failed beneath an error."""
    # The first failure explains those that followed from it.
    return next(filter(None, map(_own_fault, reversed(_causes(error)))), None)


def path_fault(error: OSError) -> str:
    """Why a system call on a path failed, and the next step."""
    number = _number(error) or errno.EIO
    step = _PATHS.get(number, "check the disk or the network share, and try again")
    return _RESOURCES.get(number) or f"{os.strerror(number).lower()}; {step}"


def raise_if_machine_fault(error: BaseException) -> None:
    """Call it first in a handler that would take the error for damage, or pass over it."""
    if machine_fault(error):
        raise error


@contextmanager
def suppress_unless_fault(*kinds: type[Exception]) -> Iterator[None]:
    """As `contextlib.suppress`, but a failure of memory, threads or a disk still raises."""
    try:
        yield
    except kinds as error:
        if resource_fault(error):
            raise


def require_spare_memory(pixels: int = 0) -> None:
    """Raise MemoryError unless there is room to work, and to decode a picture of this size.

    Ask after a decoder has failed, since they report a buffer that they were refused as bad data.
    """
    if not _has_free_memory(_SPARE_MEMORY + _BYTES_PER_PIXEL * pixels):
        raise MemoryError


def memory_limit() -> int | None:
    """The bytes that `ulimit -v` or `ulimit -d` allows this process, if either is set."""
    if sys.platform == "win32":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def _has_free_memory(size: int) -> bool:
    """Whether this process may have `size` more bytes. They are reserved, and never touched."""
    try:
        import mmap

        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except (OSError, MemoryError, ImportError):
        return False
    return True


def _own_fault(error: BaseException) -> str | None:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and (number := _number(error)):
        return _RESOURCES.get(number)
    if isinstance(error, ValueError | LookupError):  # A parser quotes data, which may say anything.
        return None
    if re.search(_NATIVE_THREAD, str(error)):
        return _NO_THREAD
    return OUT_OF_MEMORY if re.search(_NATIVE_MEMORY, str(error)) else None


def _number(error: OSError) -> int | None:
    """The system's error number. FFmpeg's own OSErrors use those numbers for damaged data too."""
    is_real = type(error).__module__ == "builtins" and error.errno in errno.errorcode
    return error.errno if is_real else None


def _causes(error: BaseException | None) -> list[BaseException]:
    """An error and those that it wraps, even `from None`."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes
