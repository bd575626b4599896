"""The installed Python packages as CycloneDX components, from their own metadata.

CycloneDX's generator is too large for the slim install. A test compares this with its output.
"""

import json
import re
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any
from urllib.parse import quote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.utils import canonicalize_name

Json = dict[str, Any]

# The classifiers that mean exactly one SPDX licence. "BSD License", for one, does not.
_SPDX_CLASSIFIERS = {
    "License :: OSI Approved :: ISC License (ISCL)": "ISC",
    "License :: OSI Approved :: MIT License": "MIT",
    "License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)": "MPL-2.0",
    "License :: OSI Approved :: Python Software Foundation License": "Python-2.0",
}
# CycloneDX's type of link for each of the labels that the packaging standard knows.
_LINK_TYPES = {
    **dict.fromkeys(("homepage", "home"), "website"),
    **dict.fromkeys(("documentation", "docs"), "documentation"),
    **dict.fromkeys(("repository", "github"), "vcs"),
    **dict.fromkeys(("issues", "issue", "issuetracker", "bugtracker", "tracker"), "issue-tracker"),
    **dict.fromkeys(("changelog", "changes", "releasenotes", "history"), "release-notes"),
    "download": "distribution",
    "chat": "chat",
}


def installed_packages(**where: Any) -> Iterator[metadata.Distribution]:
    """As `metadata.distributions`, without the empty folders that an interrupted install leaves.

    Asking one of those for its metadata raises an error once `importlib_metadata` is imported.
    """
    for package in metadata.distributions(**where):
        if any(package.read_text(name) for name in ("METADATA", "PKG-INFO", "")):
            yield package


def list_packages() -> Json:
    """The `components` and `dependencies` of an SBOM of what this Python can import."""
    found: dict[str, tuple[Json, list[str]]] = {}
    for package in installed_packages():
        name = canonicalize_name(_field(fields := package.metadata, "Name"))
        if name and name not in found:  # The first on the path is the one that is imported.
            found[name] = _component(package, fields), package.requires or []
    refs = {name: component["bom-ref"] for name, (component, _) in found.items()}
    listed = [found[name] for name in sorted(found)]
    return {
        "components": [component for component, _ in listed],
        "dependencies": [_edges(component["bom-ref"], needs, refs) for component, needs in listed],
    }


def _component(package: metadata.Distribution, fields: metadata.PackageMetadata) -> Json:
    name, version = _field(fields, "Name"), _field(fields, "Version")
    links, origin = list(_links(fields)), package.read_text("direct_url.json")
    component = {
        "type": "library",
        "bom-ref": f"{name}=={version}",
        "name": name,
        "version": version,
        "description": _field(fields, "Summary"),
        "licenses": _licences(fields),
        # A package from a folder or a repository is not the index's package of that name.
        "purl": None if origin else f"pkg:pypi/{name.lower().replace('_', '-')}@{quote(version)}",
        "externalReferences": [*links, *_origin_link(origin)] if origin else links,
    }
    return {key: value for key, value in component.items() if value}


def _edges(ref: str, requirements: list[str], refs: Mapping[str, str]) -> Json:
    """A package's place in the graph: it depends on all that it names and that is installed."""
    names = (canonicalize_name(re.split(r"[^\w.-]", text.strip())[0]) for text in requirements)
    needed = sorted({refs[name] for name in names if name in refs} - {ref})
    return {"ref": ref, "dependsOn": needed} if needed else {"ref": ref}


def _licences(fields: metadata.PackageMetadata) -> list[Json]:
    """The declared licences. The older `License` field counts only as SPDX: it may be any text."""
    stated = _field(fields, "License-Expression")
    spdx = _spdx(stated or _field(fields, "License"))
    declared = {"acknowledgement": "declared"}
    if " " in spdx or spdx.endswith("+") or spdx.startswith("LicenseRef-"):
        return [{"expression": spdx, **declared}]  # CycloneDX allows nothing beside one.
    classifiers = [] if stated else fields.get_all("Classifier") or []
    names = {each for each in classifiers if each.startswith("License :: ")}
    names = {stated} if stated and not spdx else names - {"License :: OSI Approved"}
    ids = {spdx, *(_SPDX_CLASSIFIERS.get(name, "") for name in names)} - {""}
    licences = [{"id": id} for id in sorted(ids)]
    licences += [{"name": name} for name in sorted(names - {*_SPDX_CLASSIFIERS})]
    return [{"license": licence | declared} for licence in licences]


def _spdx(text: str) -> str:
    """The text as a canonical SPDX expression, or "" if it is not one."""
    try:
        return canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return ""


def _links(fields: metadata.PackageMetadata) -> Iterator[Json]:
    older = (
        f"Homepage,{_field(fields, 'Home-page')}",
        f"Download,{_field(fields, 'Download-URL')}",
    )
    for entry in (*older, *(fields.get_all("Project-URL") or ())):
        label, _, url = entry.partition(",")
        if url.strip():
            kind = _LINK_TYPES.get(re.sub("[^a-z]", "", label.lower()), "other")
            yield _link(kind, url, label)


def _origin_link(direct_url: str) -> list[Json]:
    """Where a package was installed from, and at which commit, as PEP 610 records it."""
    try:
        origin = json.loads(direct_url)
        if commit := origin.get("vcs_info", {}).get("commit_id"):
            return [_link("vcs", f"{origin['url']}#{commit}", "Installed from")]
        return [_link("distribution", origin["url"], "Installed from")]
    except (ValueError, KeyError, AttributeError):
        return []


def _link(kind: str, url: str, comment: str) -> Json:
    """The link with all escaped that a URI may not hold, such as a second `#`."""
    parts = re.sub("%(?![0-9A-Fa-f]{2})", "%25", url.strip()).split("#", 1)
    escaped = "#".join(quote(part, "%/:?@!$&()*+,;=") for part in parts)
    return {"type": kind, "url": escaped, "comment": comment}


def _field(fields: metadata.PackageMetadata, name: str) -> str:
    return next(iter(fields.get_all(name) or ()), "")
