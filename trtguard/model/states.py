"""Which inputs carry a model's state from one run to the next, and which outputs renew them."""

from collections.abc import Sequence
from dataclasses import replace

from trtguard.core.signature import TensorSpec
from trtguard.model.described import ModelInput, words_of

_CACHE_WORDS = {"past", "cache", "kv", "pkv"}
_STATE_WORDS = {
    *_CACHE_WORDS, "state", "states", "hidden", "cell", "h", "c", "hx", "cx", "mem", "mems",
    "memory", "carry", "context", "buffer",
}  # fmt: skip
# What tells a state's name from its output's: past.0.key and present.0.key, r1i and r1o, h and hn.
_BEFORE = {"in", "input", "i", "past", "prev", "previous", "old", "init", "initial", "values"}
_AFTER = {"out", "output", "o", "present", "next", "new", "updated", "final", "n", "values"}


def with_states(inputs: Sequence[ModelInput], outputs: Sequence[TensorSpec]) -> list[ModelInput]:
    """The inputs, with the kind "state" for those that are. One must remain to carry the signal."""
    free = dict(enumerate(outputs))
    for inp in inputs:
        free.pop(-1 if inp.traits.output is None else inp.traits.output, None)
    described = []
    for position, inp in enumerate(inputs):
        output = inp.traits.output
        is_stated = inp.settings.kind == "state"
        if is_stated or _may_be_state(inp):
            output = _renewing(inp, free) if output is None else output
            words = words_of(inp.name)
            # With no word for it in its name, it takes an output of its own name to tell.
            is_paired = output is not None and (position or _STATE_WORDS.intersection(words))
            is_cache = is_named_cache(inp) and (
                len(inp.spec.shape) >= 4 or inp.traits.grows_along is not None
            )
            if is_stated or inp.traits.is_state or is_paired or is_cache:
                free.pop(-1 if output is None else output, None)
                past_axis = _past_axis(inp)
                described.append(replace(inp, kind="state", output=output, past_axis=past_axis))
                continue
        described.append(inp)
    signals = [
        inp
        for inp in described
        if inp.kind == "numbers" and not {"mask", "position"}.intersection(words_of(inp.name))
    ]
    if not signals:
        guessed = [p for p, inp in enumerate(described) if inp.kind == "state" != inp.settings.kind]
        for position in sorted(guessed, key=lambda p: inputs[p].traits.is_state)[:1]:
            described[position] = inputs[position]
    return described


def is_named_cache(inp: ModelInput) -> bool:
    return not _CACHE_WORDS.isdisjoint(words_of(inp.name))


def attends_to_encoder(inp: ModelInput) -> bool:
    """Whether a cache holds the keys or values of another sequence, and so does not grow."""
    return not {"encoder", "cross"}.isdisjoint(words_of(inp.name))


def _may_be_state(inp: ModelInput) -> bool:
    settings = inp.settings
    is_described = settings.range or settings.mean or settings.std or settings.preprocess
    if inp.kind != "numbers" or settings.kind or settings.columns or is_described:
        return False
    words = words_of(inp.name)
    return "mask" not in words and (inp.is_float or not _STATE_WORDS.isdisjoint(words))


def _renewing(inp: ModelInput, outputs: dict[int, TensorSpec]) -> int | None:
    """The output of the input's type and shape whose name is that of its next value."""
    words = words_of(inp.name)
    alike = {p: words_of(spec.name) for p, spec in outputs.items() if _is_alike(inp.spec, spec)}
    stems = [[word for word in words if word not in _BEFORE]]
    if stems[0][-1:] == ["0"]:  # h0 is the first of a series.
        stems += [stems[0][:-1], [*stems[0][:-1], "1"]]
    if "key" in words and "values" in words:  # past_key_values.0.key gives present.0.key.
        stems.append([word for word in words[words.index("values") :] if word not in _BEFORE])
    for stem in stems:
        for position, theirs in alike.items():
            rest = [word for word in theirs if word not in _AFTER]
            is_named = bool(stem) or not _STATE_WORDS.isdisjoint(words)
            if (rest == stem and is_named) or (stem and rest == [f"{''.join(stem)}n"]):
                return position
    # Else a state's name, and an output that is a state by its name and has the very same shape.
    is_state = _STATE_WORDS.intersection(words) and not attends_to_encoder(inp)
    same = (
        position
        for position, theirs in alike.items()
        if outputs[position].shape == inp.spec.shape and _STATE_WORDS.intersection(theirs)
    )
    return next(same, None) if is_state and words[-2:] != ["hidden", "states"] else None


def _is_alike(state: TensorSpec, output: TensorSpec) -> bool:
    if state.dtype != output.dtype or (output.shape and len(state.shape) != len(output.shape)):
        return False
    pairs = zip(state.shape, output.shape, strict=False)
    differing = sum(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
    # A cache of a fixed length comes back longer.
    return differing <= bool(_CACHE_WORDS.intersection(words_of(state.name)))


def _past_axis(inp: ModelInput) -> int | None:
    if attends_to_encoder(inp):
        return None
    if inp.traits.grows_along is not None or not is_named_cache(inp):
        return inp.traits.grows_along
    axes = {axis: size for axis, size in enumerate(inp.spec.shape) if isinstance(size, str)}
    named = [
        a for a, name in axes.items() if any(w in name.lower() for w in ("past", "seq", "len"))
    ]
    if named:
        return named[0]
    return max(axes) if len(axes) > 1 or (axes and min(axes) > 1) else None
