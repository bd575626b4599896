import base64
import hashlib
from pathlib import Path

import pytest

from trtguard.attest.environment import check_environment, read_lock
from trtguard.core.errors import UsageError, VerificationError


@pytest.fixture
def site():
    folder = Path("site").absolute()
    info = folder / "My_Tool-1.2.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: My_Tool\nVersion: 1.2\n")
    (folder / "tool.py").write_text("x = 1")
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"x = 1").digest()).decode().rstrip("=")
    record = f"tool.py,sha256={digest},5\n{info.name}/METADATA,,\n{info.name}/RECORD,,\n"
    (info / "RECORD").write_text(record)
    return folder


def test_an_untouched_environment_is_intact(site):
    environment = check_environment(None, [site])
    environment.require_intact()
    assert environment.record.intact
    assert set(environment.digests) == {"my-tool"}


def test_an_edited_file_and_a_stray_pth_are_named_and_can_fail_the_build(site):
    before = check_environment(None, [site]).digests
    (site / "tool.py").write_text("x = 2")
    (site / "stray.pth").write_text("# runs at start-up")
    environment = check_environment(None, [site])
    assert (environment.record.changed, environment.record.unowned) == (
        ("tool.py",),
        ("stray.pth",),
    )
    assert environment.digests != before
    with pytest.raises(VerificationError, match=r"tool\.py.*stray\.pth"):
        environment.require_intact()


def test_a_deleted_file_counts_as_changed(site):
    (site / "tool.py").unlink()
    assert check_environment(None, [site]).record.changed == ("tool.py",)


@pytest.mark.parametrize(
    ("lock", "problems"),
    [
        ("# made by uv\n-e .\nmy-tool==1.2 \\\n    --hash=sha256:00\nother==3\n", ()),
        ("my.tool==1.2 ; python_version >= '3'\nmy-tool==1 ; python_version < '3'\n", ()),
        ("my-tool==1.3  # newer\r\n", ("my-tool 1.2 (the lock says ==1.3)",)),
        ("other==3\n", ("my-tool 1.2 (not in the lock)",)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_packages_are_compared_with_a_lock(site, lock, problems, encoding):
    Path("lock.txt").write_bytes(lock.encode(encoding))
    assert check_environment(read_lock(Path("lock.txt")), [site]).record.off_lock == problems


def test_a_lock_of_another_kind_is_refused_by_line():
    Path("uv.lock").write_text("version = 1\n")
    with pytest.raises(UsageError, match=r"uv\.lock, line 1"):
        read_lock(Path("uv.lock"))
