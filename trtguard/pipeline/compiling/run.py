"""A compile, from a bundle's address to a new bundle. This runs in the command's process."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from trtguard.attest.keys import load_signer
from trtguard.attest.provenance import write_provenance
from trtguard.attest.report.page import Figures
from trtguard.attest.source import describe_source
from trtguard.core import progress
from trtguard.core.atomic import require_free, staged_directory
from trtguard.core.config import Config
from trtguard.core.config.build import BuildSettings
from trtguard.core.errors import UsageError
from trtguard.core.evidence import BuildRecord, Bundle, EngineRecord
from trtguard.core.scratch import private_directory
from trtguard.engine.backends.comparison import with_engine_shares
from trtguard.pipeline.compiling.earlier import EarlierBundle, Trust, open_earlier
from trtguard.pipeline.compiling.engines import compile_engines
from trtguard.pipeline.compiling.shapes import choose_shapes
from trtguard.pipeline.evidence import (
    describe_compile_options,
    describe_toolchain,
    inspect_installation,
    write_evidence,
)
from trtguard.pipeline.options import check_signing_options
from trtguard.pipeline.sandbox import open_sandbox
from trtguard.release.origins import COMPILE_OPTIONS, carried_fields


def run_compile(address: str, config: Config, trust: Trust) -> Bundle:
    settings, started = config.build, _now()
    if settings.backend == "none":  # The project's settings may be those of its build.
        settings = settings.model_copy(update={"backend": "auto"})
    check_signing_options(settings)
    out = _free_folder(settings.out, address)
    signer = load_signer(settings.key) if settings.key else None

    with open_earlier(address, config, trust) as earlier, staged_directory(out) as draft:
        record = _without_engines(earlier, settings, started)
        least_share = _least_share(config, record)
        _mention_plugins(earlier, settings)
        installation = inspect_installation(settings)
        earlier.copy_into(draft)
        files = earlier.signed.bundle.record.graph_files
        graphs = {precision: draft / files[precision] for precision in earlier.precisions}
        with (
            private_directory() as tools,
            open_sandbox(required=settings.require_isolation) as (box, protections),
        ):
            engines = box.call(compile_engines, record, graphs, settings, least_share, tools)
        options = describe_compile_options(settings, engines, least_share)
        finished = {
            "finished": _now(),
            "options": record.options | {COMPILE_OPTIONS: options},
            "source": describe_source(),
            "environment": installation.environment.result().record,
            "protections": protections,
        }
        record = record.model_copy(update=finished | _with_engines(record, engines))
        record = write_evidence(draft, record, Figures(), installation, previous=None)
        digest = write_provenance(draft, record, signer, model_signature=settings.model_signature)
    return Bundle(str(out), digest, record)


def _free_folder(out: Path | None, address: str) -> Path:
    if out is None:
        raise UsageError("Give --out DIR, a new or empty folder for the new bundle.")
    if address and out.resolve().is_relative_to(Path(address).resolve()):
        raise UsageError(
            f"{out} lies in {address}, which must not change. Name a folder beside it."
        )
    require_free(out)
    return out


def _without_engines(
    earlier: EarlierBundle, settings: BuildSettings, started: datetime
) -> BuildRecord:
    """The new record, as far as it is known before TensorRT runs."""
    bundle = earlier.signed.bundle
    return BuildRecord(
        **carried_fields(bundle, earlier.signed.builder.id, earlier.precisions),
        **choose_shapes(bundle.record, settings),
        started=started,
        finished=started,
        engines=(),
        toolchain=describe_toolchain(("numpy",)),
    )


def _with_engines(record: BuildRecord, engines: tuple[EngineRecord, ...]) -> dict[str, Any]:
    by_precision = {engine.precision: engine for engine in engines}
    measurements = tuple(
        with_engine_shares(each, by_precision[each.precision])
        for each in record.accuracy.measurements
    )
    accuracy = record.accuracy.model_copy(update={"measurements": measurements})
    return {"engines": engines, "accuracy": accuracy}


def _least_share(config: Config, record: BuildRecord) -> float:
    """The `min_int8_share` of these settings, or if they have none, that of the build."""
    built = record.options.get("quantize")
    least = built.get("min_int8_share") if isinstance(built, dict) else None
    if "min_int8_share" in config.quantize.model_fields_set or not isinstance(least, int | float):
        return config.quantize.min_int8_share
    return least


def _mention_plugins(earlier: EarlierBundle, settings: BuildSettings) -> None:
    engines = earlier.signed.bundle.record.engines
    names = {lib.name for engine in engines for lib in engine.libraries if lib.role == "plug-in"}
    if names and not settings.plugins:
        progress.notice(
            f"warning: the bundle's engines were built with {', '.join(sorted(names))}. If "
            "TensorRT lacks an operator, give this machine's plug-in library with --plugin."
        )


def _now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)
