"""A `Cleared` without the gate, for unit tests of the stages behind it."""

from pathlib import Path

from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.digests import sha256_file
from trtguard.core.evidence import Verdict
from trtguard.core.report import ScanReport
from trtguard.core.seal import SEAL
from trtguard.core.snapshot import Role


def cleared(*, synthetic=False, **paths):
    """`cleared(model="m.onnx", calibration="folder")`: each keyword is a role."""
    files = []
    for role, given in paths.items():
        root = Path(given).absolute()
        folder = root if root.is_dir() else root.parent
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_file():
                name = path.relative_to(folder).as_posix()
                size = path.stat().st_size
                files.append(
                    ClearedFile(Role(role), path, name, sha256_file(path), size, synthetic)
                )
    verdict = Verdict(status="clean", files=len(files), rules=(), rules_digest="")
    return Cleared(tuple(files), ScanReport(len(files)), verdict, SEAL)
