"""Finding all that stops a build, before any data is copied or scanned.

The quick steps come first and import little, so that a wrong setting is reported in a moment.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.core import progress
from trtguard.core.config import Config
from trtguard.core.errors import BuildError, GateError, MachineError, UsageError, as_trtguard_error
from trtguard.core.obstacles import CheckResult, Obstacle, settings_lines
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role, Snapshot
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.model.companions import with_tokenizer_beside
from trtguard.model.completion import complete_inputs
from trtguard.model.extra_profiles import extra_profiles
from trtguard.model.inputs import ModelInputs, describe_inputs
from trtguard.model.obstacles import input_obstacles
from trtguard.model.options import InputOptions
from trtguard.pipeline import snapshotting
from trtguard.pipeline.answers import advising_on_answers, copy_answers
from trtguard.pipeline.early_names import are_clean, scan_model
from trtguard.pipeline.naming import require_clean_name
from trtguard.scan.gate import GatePlan
from trtguard.synth.recipe import Purpose, Recipe, generated_inputs

if TYPE_CHECKING:
    from trtguard.engine.backends.job import TensorRtOptions


class ModelCheck:
    """Copies a model and its companions into the snapshot, and gathers their obstacles.

    `trusted` is the PEM keys whose tables are accepted, or None to accept any table. Without
    `for_engines` it checks only what a calibration needs.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        model: Path,
        config: Config,
        trusted: Sequence[str] | None = None,
        *,
        for_engines: bool = True,
    ) -> None:
        self.snapshot, self.config, self.gate = snapshot, config, GatePlan.of(config)
        self.model, self._for_engines, data = model, for_engines, config.data
        self._copy, self._signature = snapshotting.copy_model(snapshot, model)
        self._companions = snapshotting.copy_companions(snapshot, model, config.scan, config.folder)
        self.table = None
        if data.table and for_engines:
            self.table = snapshotting.copy_table(snapshot, data.table, trusted, self._copy)
        named = {Role.CALIBRATION: data.calib, Role.EVALUATION: data.eval if for_engines else None}
        self.data = {
            role: snapshotting.list_data(snapshot, role, path, config.scan, config.folder)
            for role, path in named.items()
            if path
        }
        self.obstacles: list[Obstacle] = []
        self.notices: list[str] = []  # They quote the model's names, so they wait for a scan.
        self.inputs: ModelInputs | None = None
        self.tensorrt: TensorRtOptions | None = None
        self.extra_profiles: tuple[dict[str, ShapeRange], ...] = ()
        self.recipes: dict[Role, Recipe] = {}
        self.dpia_answers: dict[str, str] = {}
        self._node_names: list[str] = []
        self._quoted: list[str] = []  # Other text of the user's that an obstacle repeats.

    def require_inputs(self) -> None:
        """Raise one error for all that the inputs' settings lack."""
        # A few pictures go through the gate first, as what it finds matters more.
        self._check_inputs(pictures=any(data.has_many_pictures for data in self.data.values()))
        self._raise_any("`trtguard check` also tells what TensorRT would refuse.")

    def require_buildable(self) -> None:
        """Raise one error for all that is wrong with the graph. Call `require_inputs` first."""
        self._check_graph()
        self._raise_any()
        self._check_generation()
        self._raise_any()
        if self._for_engines:
            require_clean_name(self.config.build.name, self.gate)

    def report(self) -> CheckResult:
        """Take every step, and scan all but the data. The settings that it guesses are assumed."""
        self._check_inputs(pictures=any(data.is_mostly_pictures for data in self.data.values()))
        is_described = all(obstacle.settings for obstacle in self.obstacles)
        self._check_graph()
        if is_described and not any(isinstance(o.error, BuildError) for o in self.obstacles):
            self._check_generation()
        refusals = []
        try:
            require_clean_name(self.config.build.name, self.gate)
        except GateError as refusal:
            refusals.append(refusal)
        try:
            result = self._result(self._scan_model())
        except GateError as refusal:
            if not self._has_clean_names():
                raise
            result = self._result(mask=str)
            refusals.append(refusal)
        return replace(result, errors=(*result.errors, *refusals))

    def save_timing_cache(self) -> None:
        """Write back the user's timing cache, with what this build's engines added to it."""
        from trtguard.engine.backends.options import save_timing_cache

        save_timing_cache(self.config.build, self.tensorrt)

    def _check_inputs(self, *, pictures: bool) -> None:
        config, table = self.config, self.table
        options = table.applied_to(InputOptions.of(config)) if table else InputOptions.of(config)
        with self._gathering():
            inputs = with_tokenizer_beside(self.model, describe_inputs(self._signature, options))
            if tokenizer := inputs.options.tokenizer:
                inputs = inputs.with_tokenizer(
                    snapshotting.copy_tokenizer(self.snapshot, tokenizer)
                )
            if table:
                table.require_made_from([(file.role, file.sha256) for file in self.snapshot.files])
            generated = generated_inputs(self.snapshot.folder(Role.CALIBRATION))
            inputs = complete_inputs(inputs, self._copy, self._companions, generated)
            found = input_obstacles(inputs, generating=config.data.synthetic, has_pictures=pictures)
            self.obstacles += found
            self.inputs = _with_guesses(inputs, found)
        if self._for_engines:
            with self._gathering():
                given = config.build.extra_profiles
                self.extra_profiles = extra_profiles(given, self._signature.inputs)
        if config.accuracy.metric and self._for_engines:
            from trtguard.engine.accuracy.user_metric import check_metric_file

            with self._gathering():
                path = config.accuracy.metric
                check_metric_file(snapshotting.copy_metric(self.snapshot, path), str(path))
        if config.build.dpia and self._for_engines:
            self._check_answers(config.build.dpia)

    def _check_answers(self, path: Path) -> None:
        with self._gathering():
            try:
                self.dpia_answers = copy_answers(self.snapshot, path)
            except UsageError as error:
                self._quoted += (*path.parts, *re.findall("[\"']([^\"']+)[\"']", str(error)))
                raise

    def _check_graph(self) -> None:
        from trtguard.engine.backends.checking import tensorrt_obstacles
        from trtguard.engine.backends.options import open_tensorrt
        from trtguard.engine.checking import settings_obstacles
        from trtguard.engine.graph.refusals import model_obstacles
        from trtguard.engine.passes.prepare import load_prepared

        name, build = str(self.model), self.config.build
        refused = model_obstacles(self._copy, name)
        self.obstacles += refused
        if not self._for_engines:
            return
        with self._gathering():
            self.tensorrt = open_tensorrt(build, build.precision, self.snapshot.workspace("tools"))
            ranged = [i.name for i in self.inputs if i.is_shape_tensor] if self.inputs else None
            if self.tensorrt:
                self.obstacles += tensorrt_obstacles(self._copy, name, self.tensorrt, ranged)
        if not refused:
            with self._gathering():
                prepared = load_prepared(self._copy)
                self._node_names = [node.name or "" for node in prepared.graph.all_nodes()]
                self.obstacles += settings_obstacles(prepared, name, graph_options(self.config))

    def _check_generation(self) -> None:
        """Plan the synthetic sets, at sizes that the model is seen to run at."""
        from trtguard.calib.input_summary import for_generating_like
        from trtguard.calib.trials import settle_sizes
        from trtguard.engine.runnable import runnable_file
        from trtguard.synth.plan import GenerationOptions, plan_recipe

        data, inputs, given = self.config.data, self.inputs, self.data.get(Role.CALIBRATION)
        purposes: dict[Role, Purpose] = {Role.CALIBRATION: "calibration"} if data.synthetic else {}
        if self._for_engines and not data.eval and not (given and given.is_real):
            purposes[Role.EVALUATION] = "evaluation"
        if inputs is None or not purposes:
            return
        with self._gathering():
            if table := self.table:
                inputs = for_generating_like(table.record.outlines, table.record.shapes, inputs)
            self.inputs = inputs = settle_sizes(inputs, self._copy, runnable_file)
            options = GenerationOptions.of(data, self.config.accuracy)
            self.recipes = {
                role: plan_recipe(inputs, options, use) for role, use in purposes.items()
            }

    @contextmanager
    def _gathering(self) -> Iterator[None]:
        """Hold the block's notices back, and make an obstacle of its error."""
        try:
            with progress.held(self.notices):
                yield
        except (UsageError, BuildError) as error:
            if isinstance(as_trtguard_error(error), MachineError):
                raise
            self.obstacles.append(Obstacle(error))

    def _description(self) -> Iterator[str]:
        alike: dict[tuple[object, ...], list[str]] = {}
        for inp in self.inputs or ():
            alike.setdefault((inp.kind, inp.spec.shape), []).append(str(inp.spec))
        for (kind, _), (first, *others) in alike.items():
            more = f" and {len(others)} more like it" if others else ""
            yield f"Input {first}{more}: {kind}"
        if self.tensorrt:
            toolkit = self.tensorrt.toolkit
            yield f"Back end: {toolkit.backend} {toolkit.version}, for {', '.join(toolkit.targets)}"
        elif self.config.build.backend == "none":
            yield "Back end: none, so nothing has checked that TensorRT can read the model"

    def _raise_any(self, *advice: str) -> None:
        if not self.obstacles:
            return
        if self._has_clean_names():
            result = self._result(mask=str)
        else:
            result = self._result(self._scan_model())
        paste = [f"In trtguard.toml:\n\n{result.settings}\n"] if result.settings else []
        raise type(result.errors[0])("\n".join([*map(str, result.errors), *paste, *advice]))

    def _scan_model(self) -> Callable[[str], str]:
        """Run the gate on all but the data, and return what masks the values that it found."""
        with advising_on_answers(self.snapshot):
            return scan_model(self.snapshot, self.gate, self.config.folder).mask

    def _has_clean_names(self) -> bool:
        text = " ".join(str(obstacle.error) for obstacle in self.obstacles)
        names = [*self.model.parts, *(name for name in self._node_names if f'"{name}"' in text)]
        for spec in (*self._signature.inputs, *self._signature.outputs):
            names += [part for part in (spec.name, *spec.shape) if isinstance(part, str)]
        return are_clean([*names, *self._quoted], self.gate)

    def _result(self, mask: Callable[[str], str]) -> CheckResult:
        errors = (obstacle.error for obstacle in self.obstacles)
        return CheckResult(
            tuple(type(error)(mask(str(error))) for error in errors),
            mask(settings_lines(self.obstacles)),
            tuple(map(mask, dict.fromkeys((*self._description(), *self.notices)))),
        )


def graph_options(config: Config) -> GraphOptions:
    return GraphOptions(
        config.build.precision,
        OutputOptions.of(config.build),
        config.quantize,
        config.accuracy.model_copy(update={"metric": None}),  # That file is in the snapshot.
        int8_is_optional="precision" not in config.build.model_fields_set,
    )


def _with_guesses(inputs: ModelInputs, obstacles: Sequence[Obstacle]) -> ModelInputs:
    """The inputs as they will be once the obstacles' lines are pasted."""
    for obstacle in obstacles:
        for (_, name, key), value in obstacle.settings.items():
            settings = inputs.options.for_input(name).model_copy(update={key: value})
            inputs = inputs.with_settings({name: settings})
    return inputs
