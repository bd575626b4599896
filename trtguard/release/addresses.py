"""Addresses of targets and versions, and whether two of them name the same place."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from typing_extensions import Self

from trtguard.core.config.section import TRITON_PREFIX
from trtguard.core.errors import UsageError

_SCHEMES = ("s3", "oci", "oci+http")
_TAG = re.compile(r"(:[^/:@]+)?(@sha256:\w+)?/?$")
_VERSION = re.compile(r"(?P<target>.*?)[/\\:](?P<version>[^/\\:]+)(?:(?<=\d)/sm\d+)?")


@dataclass(frozen=True)
class Address:
    place: str  # A folder, oci://… or s3://….
    triton: bool = False  # Whether it was spelled triton:PLACE.

    @classmethod
    def parse(cls, text: str) -> Self:
        address = cls(text.removeprefix(TRITON_PREFIX), text.startswith(TRITON_PREFIX))
        first = address.place.partition(":")[0].lower()
        if not address.place:
            raise UsageError("The address is empty. Name a folder, oci://… or s3://….")
        if address.scheme and address.scheme not in _SCHEMES:
            raise UsageError(
                f"trtguard cannot reach {address.scheme}:// addresses. Use a folder, oci:// or "
                "s3://."
            )
        if not address.scheme and first in _SCHEMES and ":" in address.place:
            raise UsageError(f"{text} lacks its two slashes. Spell it {first}://….")
        if address.triton and address.scheme not in ("", "s3"):
            raise UsageError(
                f"Triton cannot serve from a registry. Promote to {address.scheme}://… without "
                f"{TRITON_PREFIX}, and fetch it with `trtguard pull --out {TRITON_PREFIX}FOLDER`."
            )
        return address

    def __str__(self) -> str:
        return TRITON_PREFIX * self.triton + self.place

    @property
    def scheme(self) -> str:
        """It is empty for a folder."""
        scheme, remote, _ = self.place.partition("://")
        return scheme if remote else ""

    @property
    def is_pattern(self) -> bool:
        return self._parts[-1] == "*"

    def matches(self, other: "Address") -> bool:
        """Whether `other` is this place or, if this ends in /*, lies under it."""
        if self.is_pattern:
            return self.contains(other) and len(other._parts) >= len(self._parts)
        return self._parts == other._parts

    def contains(self, other: "Address") -> bool:
        """Whether `other` is this place or lies under it."""
        top = self._parts[:-1] if self.is_pattern else self._parts
        return other._parts[: len(top)] == top

    @cached_property
    def _parts(self) -> tuple[str, ...]:
        """The same parts for every spelling: through a link, with a last slash or with a tag."""
        if not self.scheme:
            return Path(self.place).resolve().parts
        top, _, path = self.place.partition("://")[2].partition("/")
        if self.scheme != "s3":
            path = _TAG.sub("", path)
        return (self.scheme.removesuffix("+http"), top.lower(), *filter(None, path.split("/")))


def split_version(location: str) -> tuple[str, str]:
    """The target and the version in a published location, which may be that of one GPU's plan."""
    match = _VERSION.fullmatch(location.rstrip("/"))
    return (match["target"], match["version"]) if match else (".", location.rstrip("/"))
