"""A repository in an OCI registry, through oras.

A version is one manifest with a layer for each file, so it appears whole when its tag is written.
Manifests cannot change, so each later approval is a manifest of its own, under a derived tag.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import UsageError, VerificationError, missing_extra, translate_errors
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE
from trtguard.core.scratch import private_directory
from trtguard.release.targets.interface import (
    Commit,
    Target,
    VersionTakenError,
    local_file,
    numbered,
)

_ADDRESS = re.compile(
    r"(?P<scheme>oci(?:\+http)?)://(?P<host>[\w.\[\]:-]+)/(?P<repository>[a-z0-9][a-z0-9._/-]*?)/?"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
_MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
_TITLE = "org.opencontainers.image.title"
# A tag that holds anything at all must be seen, or it would be overwritten.
_ACCEPT = (
    f"{_MANIFEST_TYPE}, application/vnd.oci.image.index.v1+json, "
    "application/vnd.docker.distribution.manifest.v2+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json"
)


class OciTarget(Target):
    def __init__(self, address: str) -> None:
        if not (match := _ADDRESS.fullmatch(address)):
            raise UsageError(
                f"{re.sub(r'//[^/]*@', '//', address)} is not an OCI address. Spell it "
                "oci://HOST/REPOSITORY[:TAG], in lower case, and sign in with `docker login`."
            )
        try:
            from trtguard.release.targets.oci_client import connect
        except ImportError:
            raise missing_extra("An oci:// address", "oci") from None

        self.named_version = match["digest"] or match["tag"]
        self._name = f"{match['scheme']}://{match['host']}/{match['repository']}"
        plain = match["scheme"] == "oci+http" or bool(_LOOPBACK.fullmatch(match["host"]))
        with translate_errors(self._error):
            self._client, self._repository = connect(match["host"], match["repository"], plain)

    def location(self, version: str) -> str:
        return self._name + (f"{'@' if ':' in version else ':'}{version}" if version else "")

    def versions(self) -> list[str]:
        return numbered(self._tags())

    def named_versions(self) -> list[str]:
        tags = self._tags()
        return sorted(tag for tag in {*tags} - {*numbered(tags)} if not tag.startswith("sha256-"))

    def next_version(self) -> str:
        if self.named_version is None:
            return super().next_version()
        if self._manifest(self.named_version) is not None:
            raise UsageError(
                f"{self.location(self.named_version)} already holds something else, and trtguard "
                "never overwrites a version. Choose another tag, or give none for the next number."
            )
        return self.named_version

    def read(self, version: str, name: str) -> bytes | None:
        manifest = self._manifest(version) if version else None
        if manifest is None or (digest := dict(self._layers(manifest)).get(name)) is None:
            return None
        with translate_errors(self._error):
            return bytes(_checked(self._client.get_blob(self._repository, digest)).content)

    def fetch(self, version: str, folder: Path) -> None:
        location = self.location(version)
        if not version or (manifest := self._manifest(version)) is None:
            raise UsageError(f"There is nothing at {location}. Check the address and the tag.")
        layers = self._layers(manifest)
        if PROVENANCE_FILE not in dict(layers):
            return  # It is no bundle, and may be an image of many gigabytes.
        added = {
            name: digest
            for tag in self._tags()
            if tag.startswith(_approval_prefix(manifest))
            for name, digest in self._layers(self._manifest(tag) or b"{}")
            if name.startswith(f"{APPROVALS_FOLDER}/")
        }
        layers += [layer for layer in added.items() if layer[0] not in dict(layers)]
        for name, digest in layers:
            file = local_file(folder, name, location)
            file.touch()
            with translate_errors(self._error):
                self._client.download_blob(self._repository, digest, str(file))

    def add_approval(self, version: str, name: str, data: bytes) -> None:
        prefix = _approval_prefix(self._manifest(version) or b"")
        tag = prefix + sha256_bytes(name.encode())[:16]
        with private_directory() as private:
            (file := private / "approval").write_bytes(data)
            self._put_manifest(tag, "approval", self._upload({name: file}))

    def prepare(self) -> None:
        if self.named_version and ":" in self.named_version:
            raise UsageError("A promotion cannot choose its digest. Give a tag, or none.")

    @contextmanager
    def stage(self, version: str, files: Mapping[str, Path]) -> Iterator[Commit]:
        # No manifest names these blobs yet, so the registry collects them if none ever does.
        layers = self._upload(files)

        def commit(last: Mapping[str, Path]) -> None:
            every = layers + self._upload(last)
            if self._manifest(version) is not None:
                raise VersionTakenError(f"Another promotion has taken {self.location(version)}.")
            self._put_manifest(version, "bundle", every)

        yield commit

    def _upload(self, files: Mapping[str, Path]) -> list[dict[str, Any]]:
        return [
            self._blob(file, "application/octet-stream") | {"annotations": {_TITLE: name}}
            for name, file in files.items()
        ]

    def _blob(self, file: Path, media_type: str) -> dict[str, Any]:
        digest, size = f"sha256:{sha256_file(file)}", file.stat().st_size
        descriptor = {"mediaType": media_type, "digest": digest, "size": size}
        with translate_errors(self._error):
            _checked(self._client.upload_blob(str(file), self._repository, descriptor))
        return descriptor

    def _put_manifest(self, tag: str, kind: str, layers: list[dict[str, Any]]) -> None:
        with private_directory() as private:
            (private / "config").write_text("{}")
            config = self._blob(private / "config", f"application/vnd.trtguard.{kind}.v1+json")
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST_TYPE,
            "config": config,
            "layers": layers,
        }
        with translate_errors(self._error):
            headers = {"Content-Type": _MANIFEST_TYPE}
            _checked(self._client.do_request(self._url(tag), "PUT", headers=headers, json=manifest))

    def _manifest(self, reference: str) -> bytes | None:
        with translate_errors(self._error):
            response = self._client.do_request(self._url(reference), headers={"Accept": _ACCEPT})
            if response.status_code == 404:
                return None
            manifest = bytes(_checked(response).content)
        if reference.startswith("sha256:") and reference != f"sha256:{sha256_bytes(manifest)}":
            raise VerificationError(
                f"{self.location(reference)} has another digest. Do not use it."
            )
        return manifest

    def _layers(self, manifest: bytes) -> list[tuple[str, str]]:
        """Each file's name and digest."""
        with translate_errors(self._error):
            return [
                (str(layer.get("annotations", {}).get(_TITLE, "")), str(layer["digest"]))
                for layer in json.loads(manifest).get("layers", ())
            ]

    def _tags(self) -> list[str]:
        with translate_errors(self._error):
            first = f"{self._client.prefix}://{self._repository.tags_url()}"
            if self._client.do_request(first).status_code == 404:  # The repository is new.
                return []
            return list(self._client.get_tags(self._repository))

    def _url(self, reference: str) -> str:
        return f"{self._client.prefix}://{self._repository.manifest_url(reference)}"

    def _error(self, error: Exception) -> UsageError:
        """Name the status or the exception's type. Its text may quote a signed upload address."""
        cause = f"it failed with {type(error).__name__}"
        if (answer := getattr(error, "response", None)) is not None:
            cause = f"it answered {answer.status_code} {answer.reason}"
        return UsageError(
            f"Cannot use the registry at {self._name}: {cause}. Check the address, the network "
            "and `docker login`, and try again."
        )


def _approval_prefix(manifest: bytes) -> str:
    return f"sha256-{sha256_bytes(manifest)}.approval-"


def _checked(response: Any) -> Any:
    response.raise_for_status()
    return response
