"""What `doctor` checks. Each check does the real thing where that is quick."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from trtguard.core import distribution
from trtguard.core.config import Config
from trtguard.core.downloads import cache_directory
from trtguard.core.errors import TrtguardError, as_trtguard_error, require_extra
from trtguard.core.version import VERSION
from trtguard.engine.backends.building import choose_toolkit
from trtguard.engine.backends.worker import BACKENDS
from trtguard.pipeline.sandbox import open_sandbox
from trtguard.scan.detectors import models
from trtguard.scan.rules import enabled_rules


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    usable: bool
    detail: str


def diagnose(config: Config) -> Iterator[tuple[str, Iterator[Diagnosis]]]:
    yield f"{distribution.name()} {VERSION}", _machine(config)
    yield "Back ends", _backends(config.build.gpus)
    yield "Detector models", _models()
    yield "Packages", _packages()


def _machine(config: Config) -> Iterator[Diagnosis]:
    system = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    yield Diagnosis("Python", True, system)
    source = config.file or "the defaults; `trtguard init MODEL` writes a file"
    rules = len(enabled_rules(config.rules))
    yield Diagnosis("configuration", True, f"{rules} rules, from {source}")
    free = shutil.disk_usage(tempfile.gettempdir()).free / 1e9
    yield Diagnosis("scratch space", free > 1, f"{free:.1f} GB free; TMPDIR chooses the folder")
    cache = cache_directory()
    writable = os.access(next(p for p in (cache, *cache.parents) if p.exists()), os.W_OK)
    detail = "writable" if writable else "read-only, so scans are slower; set TRTGUARD_CACHE_DIR"
    yield Diagnosis("cache", writable, detail)
    with open_sandbox(required=False) as (_, protections):
        means = " and ".join(protections.network_blocked_by)
    detail = f"network blocked by {means}" if means else "needs Linux with seccomp"
    yield Diagnosis("isolated builds", bool(means), detail)


def _backends(gpus: tuple[str, ...]) -> Iterator[Diagnosis]:
    for name in BACKENDS:
        try:
            toolkit = choose_toolkit(name, gpus)
        except TrtguardError as error:
            yield Diagnosis(name, False, str(error))
            continue
        measured = "engines" if toolkit.can_run_engines else "graphs (it can use no GPU here)"
        targets = ", ".join(toolkit.targets)
        detail = f"{toolkit.version}, builds for {targets}, measures {measured}"
        yield Diagnosis(
            name, True, f"{detail}. {toolkit.gpu_fault}" if toolkit.gpu_fault else detail
        )


def _models() -> Iterator[Diagnosis]:
    try:
        require_extra("Scanning", "scan")
        statuses = models.statuses()
    except (TrtguardError, ImportError) as error:
        yield Diagnosis("detectors", False, str(as_trtguard_error(error)))
        return
    for model, ready in statuses:
        yield Diagnosis(model.name, ready, "ready" if ready else "run `trtguard models fetch`")


def _packages() -> Iterator[Diagnosis]:
    broken = distribution.lacking("")
    detail = f"{', '.join(broken)} missing or too old; install {distribution.name()} again"
    yield Diagnosis("dependencies", not broken, detail if broken else "installed")
    for extra in distribution.extras():
        if extra.removesuffix("-cu12") not in BACKENDS:
            usable = set(distribution.lacking(extra)) <= set(broken)
            step = f"optional; {distribution.install_command(extra)} in the checkout"
            yield Diagnosis(f"extra {extra}", usable, "installed" if usable else step)
