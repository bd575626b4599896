"""The SBOM's list of installed packages."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from trtguard.attest.packages import list_packages

with suppress(ImportError):  # Its finder takes over, as it does when a dependency imports it.
    import importlib_metadata  # noqa: F401

MIT = "Classifier: License :: OSI Approved :: MIT License"
BSD = "License :: OSI Approved :: BSD License"


@pytest.fixture
def listed(monkeypatch):
    """The one component of an environment that holds a package with this metadata."""

    def list_one(fields, origin=None):
        info = Path("site/My_Tool-1.2+cpu.dist-info")
        info.mkdir(parents=True)
        Path("site/interrupted-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: My_Tool\nVersion: 1.2+cpu\n{fields}\n")
        if origin:
            (info / "direct_url.json").write_text(origin)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(Path("site").resolve())])
            packages = list_packages()
        sbom = json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", **packages})
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom) is None
        (component,) = packages["components"]
        return component

    return list_one


def licences(component):
    entries = (each.get("license", each) for each in component.get("licenses", ()))
    return {each.get("id") or each.get("name") or each["expression"] for each in entries}


def test_it_agrees_with_cyclonedx_s_own_generator():
    command = ["-m", "cyclonedx_py", "environment", "--no-validate", "--short-PURLs"]
    theirs = json.loads(subprocess.check_output([sys.executable, *command, sys.executable]))
    ours = list_packages()
    components = {each["bom-ref"]: each for each in ours["components"]}
    edges = {each["ref"]: each.get("dependsOn", []) for each in ours["dependencies"]}
    assert len(theirs["components"]) > 100
    for wanted in theirs["components"]:
        found = components[wanted["bom-ref"]]
        for key in ("name", "version", "purl"):
            assert found.get(key) == wanted.get(key)
        assert bool(licences(found)) == bool(licences(wanted)), wanted["name"]
    for wanted in theirs["dependencies"]:
        assert {*wanted.get("dependsOn", ())} - {wanted["ref"]} <= {*edges[wanted["ref"]]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (f"License-Expression: apache-2.0\n{MIT}", {"Apache-2.0"}),
        ("License-Expression: MIT OR Apache-2.0", {"MIT OR Apache-2.0"}),
        ("License-Expression: LicenseRef-NVIDIA", {"LicenseRef-NVIDIA"}),
        ("License-Expression: Ask us", {"Ask us"}),
        (f"License: MIT\n{MIT}", {"MIT"}),
        (f"License: Copyright (c) 2020 Somebody\nClassifier: {BSD}", {BSD}),
        ("Summary: No licence", set()),
    ],
)
def test_declared_licences(listed, fields, expected):
    assert licences(listed(fields)) == expected


def test_a_package_from_the_index_has_a_purl_and_its_links(listed):
    component = listed("Project-URL: Bug Tracker, https://example.com/a b#/#5%\nHome-page: UNKNOWN")
    assert component["purl"] == "pkg:pypi/my-tool@1.2%2Bcpu"
    link = component["externalReferences"][-1]
    assert (link["type"], link["url"]) == ("issue-tracker", "https://example.com/a%20b#/%235%25")


def test_a_package_from_git_has_its_commit_and_no_purl(listed):
    origin = {"url": "https://example.com/tool", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    component = listed("", json.dumps(origin))
    assert "purl" not in component
    assert component["externalReferences"][0]["url"] == "https://example.com/tool#abc"


def test_a_damaged_note_of_origin_is_passed_over(listed):
    assert listed("", "[")["name"] == "My_Tool"
