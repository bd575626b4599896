"""Finding out which sizes a model takes, by running it. No data is involved."""

import math
from collections.abc import Callable
from pathlib import Path

from trtguard.calib.data.feeds import Sample, make_feeds
from trtguard.calib.data.runner import ModelRunner
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import spell_shape
from trtguard.model.described import SIGNAL_KINDS
from trtguard.model.guessing import Runs, axis_roles, find_running, sizes_to_generate, with_sizes
from trtguard.model.inputs import ModelInputs
from trtguard.model.sizes import BATCH, Sizes, Variable

_MOST_VALUES = 1 << 25  # In a batch of several samples.
_SHORT_TEXT = 8


def trial(inputs: ModelInputs, runner: ModelRunner) -> Runs:
    """A function that says whether the model runs at some sizes."""

    def runs(sizes: Sizes) -> bool:
        sample = Sample.at(inputs, sizes, {})
        fixed = (inp.axes[inp.batch_axis] for inp in inputs if inp.batch_axis is not None)
        rows = next((size.at(sizes) for size in fixed), 1)
        if any(size < 0 for shape in sample.shapes for size in shape):
            return False
        if sizes.get(BATCH, 1) > 2 and rows * sum(map(math.prod, sample.shapes)) > _MOST_VALUES:
            return False
        outputs = runner.run(make_feeds(inputs, [sample], rows))
        # A slice that ends before it starts runs too, and gives nothing.
        is_empty = inputs.has("shape") and not all(a.size for a in (outputs or {}).values())
        return outputs is not None and not is_empty

    return runs


def settle_sizes(
    inputs: ModelInputs, model: Path, runnable: Callable[[Path], Path] = Path
) -> ModelInputs:
    """The inputs, with a size that the model runs at for each that generated samples need.

    `runnable` gives a form of the model that onnxruntime loads. It is called only for a guess.
    """
    sizes, free = sizes_to_generate(inputs)
    signals = [inp for inp in inputs if inp.kind in SIGNAL_KINDS]
    guessed = [i for i in signals if any(free.intersection(s.variables) for s in i.sample_axes)]
    if not guessed or not (runner := ModelRunner(runnable(model))).loads:
        return with_sizes(inputs, sizes)
    runs = trial(inputs, runner)
    found = find_running(inputs, sizes, free, runs) or _find_in_turn(inputs, sizes, free, runs)
    # A text model may need its special tokens to run, which a trial does not have.
    if found is None and (inp := next((i for i in guessed if i.kind != "text"), None)):
        example = "x".join(str(a) if isinstance(a, int) else a.upper() for a in inp.spec.shape)
        raise UsageError(
            f"{inp.spec} leaves its size open, and the model ran at none of the usual sizes. Give "
            f"--opt-shapes {inp.name}:{example} with numbers for the names, or set size in "
            f"[inputs.{inp.name}]."
        )
    for inp in guessed if found else ():
        before, after = (
            tuple(size.at(each) for size in inp.sample_axes) for each in (sizes, found or sizes)
        )
        if before != after:
            notice(
                f'The model does not run with samples of {spell_shape(before)} for "{inp.name}", '
                f"so they are {spell_shape(after)}."
            )
    return with_sizes(inputs, found or sizes)


def _find_in_turn(
    inputs: ModelInputs, sizes: Sizes, free: set[Variable], runs: Runs
) -> dict[Variable, int] | None:
    """For a model that limits both its text and another input: the other first."""
    tokens = {variable for variable in free if axis_roles(inputs)[variable] == "tokens"}
    if not (tokens and free - tokens):
        return None
    rest = find_running(
        inputs, {**sizes, **dict.fromkeys(tokens, _SHORT_TEXT)}, free - tokens, runs
    )
    return rest and find_running(inputs, rest | {v: sizes[v] for v in tokens}, tokens, runs)
