"""The objects under one prefix of an S3 bucket, through fsspec. Targets and the ledger share it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trtguard.core.errors import UsageError, missing_extra, translate_errors

# 409 answers the second of two conditional writes that overlap.
_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict")


class ObjectExistsError(UsageError):
    """A conditional write found that somebody else had written the object first."""


class S3Prefix:
    _PAGE = 1000  # The most names that S3 lists at once.

    def __init__(self, address: str) -> None:
        try:
            from s3fs import S3FileSystem
        except ImportError:
            raise missing_extra("An s3:// address", "s3") from None

        self._root = address.removeprefix("s3://").strip("/")
        if not self._root:
            raise UsageError(f"{address} names no bucket. Spell it s3://BUCKET/PREFIX.")
        self._files = S3FileSystem(
            skip_instance_cache=True,
            use_listings_cache=False,
            config_kwargs={"retries": {"total_max_attempts": 2, "mode": "standard"}},
        )
        self._files.retries = 2  # Two layers of five tries take minutes to report a dead server.

    def address(self, *parts: str) -> str:
        return f"s3://{self._path(*parts)}"

    def names(self, under: str = "") -> list[str]:
        """Every object under a part of the prefix, named from there, in order.

        fsspec's find() would take a missing bucket for an empty one, and a prefix that another job
        fills at that moment for a file.
        """
        bucket, _, prefix = f"{self._path(under)}/".partition("/")
        keys: list[str] = []
        request = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": self._PAGE}
        while True:
            with translate_errors(self._error):
                page = self._files.call_s3("list_objects_v2", **request)
            keys += (each["Key"] for each in page.get("Contents", ()))
            if not page.get("IsTruncated"):
                # Consoles make empty objects whose names end in "/", to stand for folders.
                return sorted(key.removeprefix(prefix) for key in keys if not key.endswith("/"))
            request["ContinuationToken"] = page["NextContinuationToken"]

    def read(self, *parts: str) -> bytes | None:
        with translate_errors(self._error), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(self._path(*parts)))
        return None

    def read_many(self, under: str, names: Sequence[str]) -> list[bytes]:
        """Read objects side by side."""
        paths = [self._path(under, name) for name in names]
        with translate_errors(self._error):
            contents = self._files.cat_ranges(paths, None, None, on_error="return") if paths else []
            if failed := [each for each in contents if isinstance(each, Exception)]:
                raise failed[0]
        return [*map(bytes, contents)]

    def download(self, name: str, file: Path) -> None:
        with translate_errors(self._error):
            self._files.get_file(self._path(name), str(file))

    def write(self, name: str, content: bytes | Path, *, replace: bool = False) -> None:
        """Write an object. Without `replace`, raise ObjectExistsError if there is one."""
        mode = "overwrite" if replace else "create"
        with translate_errors(self._error):
            if isinstance(content, Path):
                self._files.put_file(str(content), self._path(name), mode=mode)
            else:
                self._files.pipe_file(self._path(name), content, mode=mode)

    def remove(self, name: str) -> None:
        with translate_errors(self._error):
            self._files.rm_file(self._path(name))

    def _path(self, *parts: str) -> str:
        return "/".join([self._root, *filter(None, parts)])

    def _error(self, error: Exception) -> UsageError:
        answer = getattr(error.__cause__, "response", None) or {}
        if answer.get("Error", {}).get("Code") in _LOST_THE_RACE:
            return ObjectExistsError(f"Another job is writing to {self.address()}. Try again.")
        cause = str(error).rstrip(".") or type(error).__name__
        return UsageError(
            f"Cannot use {self.address()}: {cause}. Check the bucket, the credentials and "
            "AWS_ENDPOINT_URL, and try again."
        )
