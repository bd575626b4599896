"""From the `[build]` settings to TensorRT's options, refusing what the back end cannot do."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trtguard.core import progress
from trtguard.core.atomic import write_atomically
from trtguard.core.config.build import BuildSettings
from trtguard.core.errors import BuildError, UsageError, file_errors
from trtguard.core.record import Precision
from trtguard.core.snapshot import InputFile, Role, Snapshot
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import choose_toolkit, tensorrt_process
from trtguard.engine.backends.job import FIRST_GPU, TensorRtOptions, TimingCache, Toolkit

_OF_A_BUILDER = ("timing_cache", "optimization_level", "version_compatible", "hardware_compatible")


def open_tensorrt(
    settings: BuildSettings, precisions: Iterable[Precision], folder: Path
) -> TensorRtOptions | None:
    """Choose the back end for engines of these precisions, or None for `--backend none`.

    Raises UsageError for whatever it cannot honour. The plug-ins and the timing cache are copied
    into the private `folder`. Like TensorRT itself they are tools: hashed, but not scanned. Call
    `save_timing_cache` once the engines are built.
    """
    if settings.backend == "none":
        lacks = dict.fromkeys(_OF_A_BUILDER, "it builds no engine")
        _refuse(settings, "--backend none", lacks, "give it to `trtguard compile`")
        return None
    toolkit = choose_toolkit(settings.backend, settings.gpus, portable=settings.hardware_compatible)
    lacks = worker.BACKENDS[toolkit.backend].lacks
    elsewhere = "build on a GPU with --backend trt10 or trt11"
    _refuse(settings, f"The {toolkit.backend} back end", lacks, elsewhere)
    for precision in precisions:
        _require_targets(precision, toolkit, settings)
    if toolkit.gpu_fault:
        progress.notice(f"warning: no engine can be run here. {toolkit.gpu_fault}")
    tools = Snapshot(folder)
    options = TensorRtOptions(
        toolkit,
        settings.workspace,
        settings.timeout,
        tuple(
            tools.add_named(Role.PLUGIN, _as_input(path), "a plug-in library").path
            for path in settings.plugins
        ),
        optimization_level=settings.optimization_level,
        version_compatible=settings.version_compatible,
        hardware_compatible=settings.hardware_compatible,
    )
    if not (cache := settings.timing_cache):
        return options
    if settings.out and cache.resolve().is_relative_to(settings.out.resolve()):
        raise UsageError(f"The timing cache {cache} is no part of a bundle. Put it outside --out.")
    return replace(options, timing_cache=_timing_cache(cache, tools, options))


def save_timing_cache(settings: BuildSettings, options: TensorRtOptions | None) -> None:
    """Replace the user's timing cache in one step. A failure costs only time, so it only warns."""
    cache = options.timing_cache if options else None
    if settings.timing_cache and cache and cache.updated.exists():
        try:
            write_atomically(settings.timing_cache, cache.updated.read_bytes())
        except UsageError as error:
            progress.notice(f"warning: the timing cache was not saved. {error}")


def _refuse(settings: BuildSettings, who: str, lacks: Mapping[str, str], instead: str) -> None:
    given = [key for key in lacks if getattr(settings, key) is not _default(key)]
    if given:
        causes = (f"{who} has no --{key.replace('_', '-')}: {lacks[key]}." for key in given)
        raise UsageError(f"{' '.join(causes)} Drop that option or setting, or {instead}.")


def _default(key: str) -> object:
    return BuildSettings.model_fields[key].default


def _require_targets(precision: Precision, toolkit: Toolkit, settings: BuildSettings) -> None:
    """Refuse a precision that a GPU lacks. TensorRT-RTX's default targets narrow by themselves."""
    able, name = toolkit.targets_for(precision), precision.upper()
    is_default = toolkit.backend == "rtx" and not settings.gpus
    if not is_default and (unable := [each for each in toolkit.targets if each not in able]):
        raise UsageError(
            f"{name} needs a GPU of sm{FIRST_GPU[precision]} or later, and this build is for "
            f"{', '.join(unable)}. Build for a later GPU, or without --precision {precision}."
        )
    if precision == "fp8" and settings.hardware_compatible:
        raise UsageError(
            "--hardware-compatible builds for every GPU from sm80 on, and FP8 needs "
            f"sm{FIRST_GPU[precision]}. Drop one of the two."
        )


def _timing_cache(path: Path, tools: Snapshot, options: TensorRtOptions) -> TimingCache | None:
    """None for a file that TensorRT cannot use, which may be anything and is never overwritten."""
    updated = tools.workspace("timings") / "updated.cache"
    with file_errors(path):
        if not path.exists():
            return TimingCache(None, None, updated)
    copy = tools.add_named(Role.TIMING_CACHE, _as_input(path), "a timing cache or a new file")
    if not copy.size:
        return TimingCache(None, None, updated)
    backend = options.toolkit.backend
    with suppress(BuildError), tensorrt_process("reading a timing cache") as child:  # It may crash.
        if child.call(worker.reads_timing_cache, backend, copy.path, timeout=options.timeout):
            return TimingCache(copy.path, copy.sha256, updated)
    progress.notice(
        f"warning: {path} is damaged, or no timing cache of this TensorRT and GPU. It is neither "
        "used nor changed. Remove it to start a new one."
    )
    return None


def _as_input(path: Path) -> InputFile:
    return InputFile(path, str(path), path.name)
