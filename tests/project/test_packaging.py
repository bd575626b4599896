"""The slim distribution holds the same code as the full one, and divides the same dependencies."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import grimp
import pytest
import tomli
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
FULL = tomli.loads((ROOT / "pyproject.toml").read_text())
SLIM = tomli.loads((ROOT / "packaging/slim/pyproject.toml").read_text())


def installs(distribution, *extras, python="3.11"):
    """The requirements of a distribution with these extras, on x86-64 Linux."""
    project, found = distribution["project"], set()
    machine = {"python_version": python, "sys_platform": "linux", "platform_machine": "x86_64"}
    optional = (text for extra in extras for text in project["optional-dependencies"][extra])
    for each in map(Requirement, (*project["dependencies"], *optional)):
        if each.name == project["name"]:
            found |= installs(distribution, *each.extras, python=python)
        elif not each.marker or each.marker.evaluate(machine):
            found.add(each)
    return found


def names(requirements):
    return {requirement.name for requirement in requirements}


@pytest.mark.parametrize("python", ["3.10", "3.11"])
def test_the_slim_extras_add_up_to_the_full_install(python):
    full = installs(FULL, python=python)
    slim = installs(SLIM, "build", "keys", "rtx", python=python)
    assert full <= slim
    # Both are in `scan` too, with the full install's bounds.
    assert names(slim - full) == ({"numpy", "regex"} if python == "3.10" else {"numpy"})


@pytest.mark.parametrize("extra", FULL["project"]["optional-dependencies"])
def test_each_extra_of_the_full_install_is_a_slim_one_too(extra):
    assert installs(FULL, extra) - installs(FULL) <= installs(SLIM, extra)


def test_the_rest_of_their_metadata_is_alike():
    own = ("name", "description", "dependencies", "optional-dependencies")
    full, slim = ({k: v for k, v in d["project"].items() if k not in own} for d in (FULL, SLIM))
    assert (full, FULL["tool"]["setuptools"]) == (slim, SLIM["tool"]["setuptools"])


def test_scanning_and_building_graphs_take_nothing_of_nvidia_s():
    assert not re.search("cuda|nvidia|tensorrt", " ".join(names(installs(SLIM, "build"))))


def test_the_scanner_imports_nothing_that_only_the_build_extra_brings():
    assert names(installs(SLIM, "build") - installs(SLIM, "scan")) == {"onnx-ir"}
    graph = grimp.build_graph("trtguard", include_external_packages=True, cache_dir=None)
    users = graph.find_downstream_modules("onnx_ir")
    assert [each for each in users if re.match(r"trtguard\.(scan|scrub|formats)", each)] == []


def test_a_wheel_from_the_sdist_holds_every_file_of_the_package():
    def build(kind, folder):
        code = f"import backend; backend.build_{kind}({str(Path('dist').resolve())!r})"
        subprocess.run([sys.executable, "-Bc", code], cwd=folder, check=True, capture_output=True)

    build("sdist", ROOT / "packaging/slim")
    (sdist,) = Path("dist").glob("trtguard_slim-*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not any(member.issym() for member in archive)
    shutil.unpack_archive(sdist, "unpacked")
    build("wheel", *Path("unpacked").iterdir())
    with zipfile.ZipFile(*Path("dist").glob("trtguard_slim-*.whl")) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "trtguard").rglob("*.*") if path.suffix != ".pyc")
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}
