"""Return only the best classes or coarse grades, so that the full scores never leave the GPU."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult, common

from trtguard.core.errors import UsageError
from trtguard.engine.graph.editing import FLOAT, Editor, name_of
from trtguard.engine.graph.indices import is_float
from trtguard.engine.graph.outputs import is_embedding, last_step
from trtguard.engine.options import OutputOptions
from trtguard.engine.passes.fp16_conversion import KEEP_FP32

_INT32 = ir.DataType.INT32
_MOST_K = 3840  # TensorRT's limit.


def score_outputs(model: ir.Model, options: OutputOptions) -> list[ir.Value]:
    """The outputs that `--top-k` and `--grades` apply to: those with classes on their last axis."""
    option = "--top-k" if options.top_k else "--grades"
    candidates = [value for value in model.graph.outputs if is_float(value) and value.shape]
    candidates = [value for value in candidates if not is_embedding(value)]
    # Rows of scores if there are any, else scores for each token.
    ranks = {value: len(value.shape or ()) for value in candidates}
    outputs = [value for value in candidates if ranks[value] <= 2] or [
        value for value in candidates if ranks[value] == 3
    ]
    if not outputs:
        raise UsageError(
            f"{option} needs an output of class scores, shaped [batch, classes], and the model has "
            f"none. Build without {option}."
        )
    low, high = options.grade_thresholds
    if options.grades and not 0 < low < high < 1:
        raise UsageError(
            '"build.grade_thresholds" must be two rising probabilities, such as [0.5, 0.8].'
        )
    if options.top_k:
        most = max(min(_classes(value) or _MOST_K, _MOST_K) for value in outputs)
        if options.top_k > most:
            raise UsageError(
                f"--top-k {options.top_k} asks for more than the {most} classes that the engine "
                "can return. Ask for fewer."
            )
        return [value for value in outputs if (_classes(value) or _MOST_K) >= options.top_k]
    return outputs


def _classes(scores: ir.Value) -> int | None:
    assert scores.shape is not None
    size = scores.shape[-1] if len(scores.shape) > 1 else 1
    return size if isinstance(size, int) else None


class ReturnTopK(ir.passes.InPlacePass):
    """Replace each output of scores, NAME, by NAME_indices and NAME_scores or NAME_grades."""

    def __init__(self, options: OutputOptions) -> None:
        super().__init__()
        self._options = options

    def call(self, model: ir.Model) -> PassResult:
        if not self._options.replaces_scores:
            return PassResult(model, modified=False)
        self._editor, self._graph = Editor(model), model.graph
        earlier = set(model.graph)
        replaced = {
            value: self._replacements(value) for value in score_outputs(model, self._options)
        }
        outputs = [new for old in model.graph.outputs for new in replaced.get(old, [old])]
        model.graph.outputs.clear()
        model.graph.outputs.extend(outputs)
        for node in set(model.graph) - earlier:
            node.meta[KEEP_FP32] = True  # FP16 would turn close scores into ties.
        common.RemoveUnusedNodesPass()(model)
        return PassResult(model, modified=True)

    def _replacements(self, scores: ir.Value) -> list[ir.Value]:
        assert scores.shape is not None
        name, shape, outputs = name_of(scores), scores.shape, []
        values = self._probabilities(scores)
        if k := self._options.top_k:
            shape = ir.Shape([*shape[:-1], k])
            values, indices = self._best(values, k, name)
            outputs.append(self._add("Cast", [indices], f"{name}_indices", _INT32, to=int(_INT32)))
        outputs.append(self._grades(values, name) if self._options.grades else values)
        for output in outputs:
            output.shape = shape
        return outputs

    def _probabilities(self, scores: ir.Value) -> ir.Value:
        step, name = last_step(scores), f"{scores.name}/probabilities"
        is_wide = scores.dtype is FLOAT
        wide = scores if is_wide else self._editor.cast(scores, FLOAT, before=self._graph)
        if step in ("Sigmoid", "Softmax"):
            return wide
        if _classes(scores) == 1:
            return self._add("Sigmoid", [wide], name, FLOAT)
        return self._add("Softmax", [wide], name, FLOAT, axis=-1)

    def _best(self, probabilities: ir.Value, k: int, name: str) -> tuple[ir.Value, ir.Value]:
        editor = self._editor
        count = editor.constant(f"{name}/k", np.array([k], np.int64))
        values = ir.val(editor.fresh(f"{name}_scores"), FLOAT)
        indices = ir.val(editor.fresh(f"{name}/best"), ir.DataType.INT64)
        self._graph.append(
            ir.node(
                "TopK",
                [probabilities, count],
                {"axis": -1},
                outputs=[values, indices],
                name=editor.fresh(f"{name}/TopK"),
            )
        )
        return values, indices

    def _grades(self, probabilities: ir.Value, name: str) -> ir.Value:
        """0, 1 or 2 for low, medium or high: how many thresholds a probability reaches."""
        reached = []
        for threshold in self._options.grade_thresholds:
            bound = self._editor.constant(f"{name}/threshold", np.array(threshold, np.float32))
            above = self._add(
                "GreaterOrEqual", [probabilities, bound], f"{name}/reached", ir.DataType.BOOL
            )
            reached.append(self._editor.cast(above, _INT32, before=self._graph))
        return self._add("Add", reached, f"{name}_grades", _INT32)

    def _add(
        self, op: str, inputs: list[ir.Value], name: str, dtype: ir.DataType, **attributes: int
    ) -> ir.Value:
        return self._editor.add(op, inputs, name, dtype, before=self._graph, **attributes)
