"""Every setting that a model's inputs still lack, each with a guess that builds as it stands."""

from collections.abc import Iterator

from trtguard.core.errors import UsageError
from trtguard.core.obstacles import Obstacle
from trtguard.model.inputs import PICTURE_KINDS, ModelInput, ModelInputs
from trtguard.model.presets import PRESETS, states_scaling


def input_obstacles(
    inputs: ModelInputs, *, generating: bool, has_pictures: bool = False
) -> list[Obstacle]:
    """What stops a build with these completed inputs.

    `generating` says that calibration samples are to be generated, and `has_pictures` that the
    data is known to hold picture files. Arrays that are ready for the model need neither setting.
    """
    return [
        obstacle
        for inp in inputs
        for obstacle in _obstacles(inp, inputs, generating=generating, has_pictures=has_pictures)
    ]


def _obstacles(
    inp: ModelInput, inputs: ModelInputs, *, generating: bool, has_pictures: bool
) -> Iterator[Obstacle]:
    settings, section = inp.settings, ("inputs", inp.name)
    is_prepared = generating or (has_pictures and inp.kind == "picture")
    if inp.kind in PICTURE_KINDS and is_prepared and not states_scaling(settings):
        yield Obstacle(
            inp.needs_scaling(),
            {(*section, "preprocess"): likeliest_preset(inp, inputs)},
            "A guess from the model's shapes. Confirm that it was trained with this scaling, or "
            f"name another: {', '.join(PRESETS)}.",
        )
    has_tokens = inputs.options.tokenizer or settings.random_ids
    if inp.kind == "text" and generating and not has_tokens:
        yield Obstacle(
            inp.needs_tokenizer(),
            {(*section, "random_ids"): True},
            "Random token ids build, but calibrate less well than text. If you have the model's "
            "tokenizer.json, set tokenizer under [data] instead.",
        )
    if inp.kind == "text" and len(settings.columns) > 2:
        message = f"[inputs.{inp.name}] takes one column of text, or two. Drop the rest."
        yield Obstacle(UsageError(message))
    if inp.kind == "table":
        try:
            inp.check_width()
        except UsageError as error:
            yield Obstacle(error)


def likeliest_preset(inp: ModelInput, inputs: ModelInputs) -> str:
    """The scaling that most models of this shape were trained with."""
    if inp.kind == "volume":
        return "zscore"
    outputs, (height, width) = inputs.signature.outputs, inp.sides
    # A line of text is low, and much wider than it is high.
    if isinstance(height, int) and height <= 64 and (isinstance(width, str) or width > 2 * height):
        return "ppocr"
    is_paddle = any(spec.name.startswith(("fetch_name", "save_infer_model")) for spec in outputs)
    if is_paddle and isinstance(width, str):
        return "ppocr"
    if inp.channels < 3:
        return "unit"
    if inputs.has("text"):
        return "clip"
    # A one-stage detector has thousands of anchors, or a few numbers for each box that it kept.
    sizes = [size for spec in outputs if len(spec.shape) == 3 for size in spec.shape[1:]]
    has_anchors = any(isinstance(size, int) and size > 2000 for size in sizes)
    return "yolo" if has_anchors or inp.name == "images" else "imagenet"
