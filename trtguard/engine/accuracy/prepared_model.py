"""A cleared model, ready to be rewritten and compared with its FP32 self."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import onnx_ir as ir

from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.renaming import Renaming
from trtguard.core.scratch import private_directory
from trtguard.engine.accuracy.reference import Reference, SampleSource, Score, record_reference
from trtguard.engine.accuracy.user_metric import UserMetrics
from trtguard.engine.graph.editing import BFLOAT16, name_of
from trtguard.engine.graph.outputs import OutputInfo, describe_outputs
from trtguard.engine.graph.plugins import remove_nodes, unrunnable_nodes
from trtguard.engine.graph.sessions import Run, expose
from trtguard.engine.graph.weight_store import WeightStore
from trtguard.engine.options import GraphOptions
from trtguard.engine.passes.fp32_conversion import SimulateFp16
from trtguard.engine.passes.prepare import load_prepared
from trtguard.engine.passes.top_k_outputs import ReturnTopK
from trtguard.engine.runnable import running_original


@dataclass(frozen=True)
class PreparedModel:
    path: Path
    model: ir.Model  # Prepared, with any top-k step. Rewrites work on copies of it.
    outputs: tuple[OutputInfo, ...]
    workspace: Path
    weight_store: WeightStore
    renaming: Renaming
    user_metrics: UserMetrics | None

    @classmethod
    @contextmanager
    def open(
        cls, cleared: Cleared, options: GraphOptions, parent: Path | None
    ) -> Iterator["PreparedModel"]:
        model = load_prepared(cleared.model.path)
        declared = options.accuracy.outputs
        names = [name_of(value) for value in model.graph.outputs]
        if unknown := sorted(set(declared) - set(names)):
            raise UsageError(
                f'"accuracy.outputs" names "{unknown[0]}", and the outputs of {cleared.model.name} '
                f"are {', '.join(names)}. Correct the name."
            )
        ReturnTopK(options.outputs)(model)
        outputs = describe_outputs(model, declared)
        with private_directory(parent) as workspace:
            weight_store = WeightStore(workspace)
            weight_store.keep(model)
            yield cls(
                cleared.model.path,
                model,
                outputs,
                workspace,
                weight_store,
                cleared.renaming,
                UserMetrics.load(cleared),
            )

    def matching(self, patterns: Sequence[str], setting: str) -> set[str]:
        """The names of the nodes that a setting's patterns match, before or after any renaming."""
        names = [name_of(node) for node in self.model.graph.all_nodes()]
        spellings = {each: name for name in names for each in (name, self.renaming.original(name))}
        matched: set[str] = set()
        for pattern in patterns:
            found = {n for s, n in spellings.items() if s == pattern or fnmatchcase(s, pattern)}
            if not found:
                raise UsageError(
                    f'"{setting}" holds "{pattern}", which matches no node of the model. Its nodes '
                    f'have names such as "{names[len(names) // 2]}". Correct or remove the pattern.'
                )
            matched |= found
        return matched

    def fp32(self) -> AbstractContextManager[Run]:
        inner = [output.name for output in self.outputs if output.inner]
        fed = set(map(name_of, self.model.graph.inputs))
        joins = (join for output in self.outputs for join in output.joins)
        parts = [name for join in joins for name in join.measured if name not in fed]
        return running_original(self.path, self.model, [*inner, *parts], self.weight_store)

    def reference(
        self, source: SampleSource, label: str | None
    ) -> AbstractContextManager[Reference]:
        return record_reference(
            self.fp32(),
            self.outputs,
            source,
            self.workspace,
            label,
            model=self.model,
            weight_store=self.weight_store,
            user_metrics=self.user_metrics,
        )

    def simulated(self, candidate: ir.Model) -> AbstractContextManager[Run]:
        """Run a rewritten graph on the CPU, with the FP16 rounding and overflow of a GPU."""
        model = self._with_inner_scores(candidate)
        remove_nodes(model, unrunnable_nodes(model))
        results = (value for node in model.graph.all_nodes() for value in node.outputs)
        if any(value.dtype is BFLOAT16 for value in results):
            SimulateFp16(BFLOAT16)(model)
        return self.weight_store.running_whole(SimulateFp16()(model).model)

    def score(self, candidate: ir.Model, reference: Reference, label: str | None) -> Score:
        with self.simulated(candidate) as run:
            return reference.score(run, label)

    def _with_inner_scores(self, model: ir.Model) -> ir.Model:
        return expose(model, [output.name for output in self.outputs if output.inner])
