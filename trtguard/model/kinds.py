"""What each input takes, going by its settings, its name, type and shape, and the graph."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from trtguard.core.config.data import Kind
from trtguard.model.batch_axes import is_placeholder
from trtguard.model.described import (
    AUDIO_KINDS,
    CHANNELS,
    PICTURE_KINDS,
    SIGNAL_KINDS,
    TEXT_KINDS,
    ModelInput,
    has_picture_sides,
    words_of,
)
from trtguard.model.options import InputOptions
from trtguard.model.presets import states_scaling
from trtguard.model.states import attends_to_encoder

_TEXT_NAMES: Sequence[tuple[Kind, str]] = (
    ("mask", r"mask"),
    ("token-types", r"token_?type|segment|type_?ids"),
    ("positions", r"position"),
    ("text", r"input_?ids|token|word_?ids|text|^ids$"),
)
# A mask of more axes may also be a picture, such as the area to paint in.
_ATTENTION_MASK = r"att(?:n|ention)|pad|pixel|causal|src|tgt|memory"
_PICTURE_SIZE = r"(?:orig|target|im|img|image|input)[a-z]*_?(?:size|shape|hw)s?$"
_WAVEFORM = r"audio|wav|speech|pcm|sound|input_values"
_SPECTROGRAM = {"mel", "mels", "logmel", "melspec", "spectrogram", "fbank", "fbanks", "mfcc"}
_FEATURES = r"audio|speech|feat|spec|input_values"
_USUAL_BANDS = (40, 64, 80, 128)
_SHORTEST_WAVEFORM, _SURE_WAVEFORM = 128, 16000
_FOLLOWERS = (*TEXT_KINDS[1:], "lengths", "sizes", "sample-rate")


def first_kind(inp: ModelInput) -> Kind:
    """The kinds that do not depend on the batch axis. Every other input is "numbers" so far."""
    settings, name = inp.settings, inp.name.lower()
    if settings.value is not None and settings.kind in (None, "shape"):
        return "constant"
    if settings.kind in ("constant", "shape", "sample-rate", "cache-switch"):
        return settings.kind
    if settings.kind or settings.columns:
        return "numbers"
    is_one = all(size == 1 for size in inp.spec.shape)
    if is_one and "use_cache" in name:
        return "cache-switch"
    if is_one and not settings.range and re.fullmatch(r"sr|sampl(?:e|ing)_?rate", name):
        return "sample-rate"
    return "shape" if inp.traits.sets_shape else "numbers"


def with_kinds(inputs: Sequence[ModelInput], options: InputOptions) -> list[ModelInput]:
    """The inputs, which have their batch axes, with their kinds and what each belongs to."""
    described = [
        replace(inp, kind=inp.settings.kind or _guess(inp, inputs, options))
        if inp.kind == "numbers"
        else inp
        for inp in inputs
    ]
    if options.tokenizer and not any(inp.kind == "text" for inp in described):
        ids = next((inp for inp in described if _could_be_text(inp)), None)
        described = [replace(inp, kind="text") if inp is ids else inp for inp in described]
    if options.preset and not any(inp.kind in PICTURE_KINDS for inp in described):
        # The flag says that there is a picture, however small or flat its shape.
        guess = next((inp for inp in described if _could_be_picture(inp)), None)
        described = [replace(inp, kind="picture") if inp is guess else inp for inp in described]
    described = [_with_leader(inp, described) for inp in described]
    return _with_cached_text(described)


def is_timestep(inp: ModelInput) -> bool:
    """Whether an input tells a diffusion model how much noise its sample holds."""
    return bool(re.fullmatch(r"time_?steps?", inp.name.lower())) and len(inp.spec.shape) <= 1


def _guess(inp: ModelInput, inputs: Sequence[ModelInput], options: InputOptions) -> Kind:
    settings, shape, name = inp.settings, inp.shape, inp.name.lower()
    has_rate = any(other.kind == "sample-rate" for other in inputs)
    if _is_lengths(inp):
        return "lengths"
    if len(shape) == 1:
        for kind, pattern in _TEXT_NAMES:
            if re.search(pattern, name) and (kind == "mask" or not inp.is_float):
                return kind
    if settings.columns:
        return "table"
    if not (settings.range or states_scaling(settings)):
        is_flags = not inp.is_float and inp.spec.dtype != "uint8"
        if "mask" in name and (is_flags or inp.traits.masking == "add" or _is_attention(inp)):
            return "mask"
        if shape in ((2,), (3,)) and re.search(_PICTURE_SIZE, name):
            return "sizes"
        if audio := _audio_kind(inp, has_rate=has_rate, may_be_picture=bool(options.preset)):
            return audio
        is_diffused = any(map(is_timestep, inputs)) and not re.search("im(?:age|g)|cond", name)
        if inp.is_float and (is_diffused or "latent" in name) and not settings.preprocess:
            return "numbers"  # It has a picture's shape, and holds noise.
    if settings.range is None and (inp.is_float or inp.spec.dtype in ("uint8", "uint16", "int16")):
        if inp.batch_axis == 0 and shape and isinstance(shape[0], str):
            shape = (inp.traits.required_sizes.get(1, shape[0]), *shape[1:])  # A Conv's channels.
        if len(shape) == 3 and has_picture_sides(shape):
            return "picture"
        if len(shape) == 4 and has_picture_sides(shape):
            return "volume"
    if settings.preprocess and len(shape) in (2, 3, 4):
        return "volume" if len(shape) == 4 else "picture"
    return "numbers"


def _is_attention(inp: ModelInput) -> bool:
    return bool(re.search(_ATTENTION_MASK, inp.name.lower()))


def _is_lengths(inp: ModelInput) -> bool:
    is_named = not {"len", "lens", "length", "lengths"}.isdisjoint(words_of(inp.name))
    is_count = inp.spec.dtype in ("int32", "int64") and inp.shape in ((), (1,))
    is_described = inp.settings.range or inp.settings.columns
    return is_count and (is_named or inp.traits.is_lengths) and not is_described


def _audio_kind(inp: ModelInput, *, has_rate: bool, may_be_picture: bool) -> Kind | None:
    name, sizes = inp.name.lower(), [size for size in inp.shape if size != 1]
    if len(sizes) == 1 and (inp.is_float or inp.spec.dtype == "int16"):
        length = sizes[0] if isinstance(sizes[0], int) else math.inf
        is_named = has_rate or inp.traits.is_waveform or re.search(_WAVEFORM, name)
        is_embedding = re.search("emb|feat|hidden", name)
        is_long = _SURE_WAVEFORM <= length < math.inf and len(inp.shape) > 1
        if (is_named and not is_embedding and length >= _SHORTEST_WAVEFORM) or is_long:
            return "audio"
    if len(sizes) != 2 or not inp.is_float or (may_be_picture and len(inp.shape) > 2):
        return None
    named_bands = any(isinstance(s, str) and re.search("(?i)mel|feature_size", s) for s in sizes)
    has_bands = named_bands or any(size in _USUAL_BANDS for size in sizes)
    is_spectrum = _SPECTROGRAM.intersection(words_of(inp.name))
    is_long = any(isinstance(size, str) or size >= 300 for size in sizes)
    is_likely = has_bands and is_long and re.search(_FEATURES, name)
    return "spectrogram" if is_spectrum or is_likely or sizes == [80, 3000] else None


def _with_leader(inp: ModelInput, inputs: Sequence[ModelInput]) -> ModelInput:
    """An input that is derived from another, with that one. If there is none, it is numbers."""
    if inp.kind == "shape" and not inp.settings.kind:
        # Lengths and a picture's size are what their names say, even where they set a shape.
        is_size = inp.shape == (2,) and re.search(r"orig|^im", inp.name.lower())
        if is_size or _is_lengths(inp):
            led = _with_leader(replace(inp, kind="sizes" if is_size else "lengths"), inputs)
            return inp if led.follows is None else led
    if inp.kind not in _FOLLOWERS and not (inp.kind == "state" and attends_to_encoder(inp)):
        return inp
    leaders = [
        p for p, other in enumerate(inputs) if other.name != inp.name and _can_lead(other, inp)
    ]
    if leaders:
        return replace(inp, follows=max(leaders, key=lambda p: _kinship(inp, inputs[p])))
    if inp.kind in ("state", "sample-rate") or (inp.settings.kind == "mask"):
        return inp
    return replace(inp, kind="table" if inp.settings.columns else "numbers")


def _can_lead(other: ModelInput, inp: ModelInput) -> bool:
    settings = inp.settings
    if inp.kind == "sizes":
        return other.kind in PICTURE_KINDS
    if inp.kind == "sample-rate":
        return other.kind in AUDIO_KINDS
    if inp.kind == "state":
        return other.kind == "numbers" and other.is_float and other.length_axis is not None
    if other.kind == "text":
        return True
    if inp.kind == "token-types" or settings.range or settings.mean or settings.columns:
        return False
    if inp.kind == "mask" and other.kind == "state":
        return attends_to_encoder(inp) and attends_to_encoder(other)
    if inp.kind == "mask" and other.kind in PICTURE_KINDS:
        return len(inp.shape) >= 2 and _is_attention(inp)
    if inp.kind == "positions" and not re.search("ids|cache", inp.name):
        return False
    return other.kind in SIGNAL_KINDS and other.length_axis is not None


def _kinship(inp: ModelInput, other: ModelInput) -> tuple[object, ...]:
    """How surely an input belongs to another: by an axis's name, else by their own names."""
    axes = {size for size in inp.shape if isinstance(size, str) and not is_placeholder(size)}
    own = [size for axis, size in enumerate(other.spec.shape) if axis != other.batch_axis]
    shared_words = set(words_of(inp.name)).intersection(words_of(other.name)) - {"ids"}
    is_pictured = len(inp.shape) >= 2 and "pixel" in inp.name and other.kind in PICTURE_KINDS
    return (
        is_pictured or not axes.isdisjoint(own),
        len(shared_words),
        other.kind == "text",
        other.kind != "state",
        SequenceMatcher(None, inp.name, other.name).ratio(),
    )


def _with_cached_text(inputs: list[ModelInput]) -> list[ModelInput]:
    """Mark the text that a cache continues: the decoder's, if there are several."""
    texts = [inp for inp in inputs if inp.kind == "text" and len(inp.shape) == 1]
    # A model that takes one token at a time keeps the earlier ones in its state, of any shape.
    is_stepwise = any(inp.shape == (1,) for inp in texts)
    caches = (
        i for i in inputs if i.output is not None and (is_stepwise or i.past_axis is not None)
    )
    if not (texts and any(caches)):
        return inputs
    cached = max(texts, key=lambda inp: "decoder" in inp.name.lower())
    return [replace(inp, has_cache=True) if inp is cached else inp for inp in inputs]


def _could_be_picture(inp: ModelInput) -> bool:
    shape = inp.shape
    if inp.kind != "numbers" or inp.settings.kind or not inp.is_float:
        return False
    open_or_few = (isinstance(axis, str) or axis in CHANNELS for axis in shape[:1] + shape[-1:])
    return len(shape) == 2 or (len(shape) == 3 and any(open_or_few))


def _could_be_text(inp: ModelInput) -> bool:
    plain = inp.kind == "numbers" and not (inp.settings.kind or inp.settings.range)
    return plain and len(inp.shape) == 1 and inp.spec.dtype in ("int32", "int64")
