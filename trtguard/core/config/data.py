"""The `[data]` and `[inputs.NAME]` settings: where samples come from, and how they are prepared.

A synthetic set's recipe repeats some of these, so every list, word and number here is bounded.
"""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    StringConstraints,
    model_validator,
)
from typing_extensions import Self

from trtguard.core.config.section import ConfigPath, OptionalPath, Section

PresetName = Literal[
    "imagenet", "clip", "yolo", "ppocr", "unit", "symmetric", "raw", "unit16", "minmax", "zscore",
    "ct", "ct-soft-tissue", "ct-lung", "ct-brain", "ct-bone",
]  # fmt: skip
Kind = Literal[
    "picture", "volume", "text", "audio", "spectrogram", "table", "numbers", "mask", "token-types",
    "positions", "lengths", "sizes", "sample-rate", "state", "cache-switch", "shape", "constant",
]  # fmt: skip
Content = Literal["photo", "document", "xray", "ct", "mri"]
Language = Literal["en", "zh", "mixed"]
# None of these depends on today's date, and a recipe can name no other code.
FakerField = Literal[
    "name", "first_name", "last_name", "email", "phone_number", "street_address", "city",
    "postcode", "country", "company", "job", "user_name", "ipv4", "iban", "credit_card_number",
    "currency_code", "word", "sentence", "latitude", "longitude", "boolean",
]  # fmt: skip


def _as_list(value: object) -> object:
    return [value] if isinstance(value, int | float) else value


def _rounded(value: float) -> float:
    """Seven digits are all that float32 keeps, and too few to hold an ID or a phone number."""
    return float(f"{value:.7g}")


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("give the lowest value first, then a higher one")
    return pair


def _by_name(value: object) -> object:
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return {name: {} for name in value}
    return value


Word = Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")]
Number = Annotated[float, Field(ge=-1e15, le=1e15), AfterValidator(_rounded)]
Spread = Annotated[float, Field(gt=0, le=1e15), AfterValidator(_rounded)]
Span = Annotated[tuple[Number, Number], AfterValidator(_ascending)]
Side = Annotated[int, Field(ge=1, le=1_000_000)]
Count = Annotated[int, Field(ge=1, le=9_999_999)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
_AT_LEAST_ONE = Field(min_length=1, max_length=2048)
_ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=float | list[float])


class ColumnSettings(Section):
    """One column of a table."""

    range: Span | None = None
    """The lowest and highest generated value."""
    mean: Number | None = None
    """The mean of generated values. With neither this nor `std`, they fill `range` evenly."""
    std: Spread | None = None
    """Their standard deviation."""
    skewed: bool = False
    """Generate log-normal values, as amounts and counts often are. It needs a positive mean."""
    integer: bool = False
    """Generate whole numbers."""
    standardise: bool = False
    """The model takes (value - mean) / std."""
    categories: Annotated[tuple[Word, ...], Field(max_length=256)] = ()
    """The values that the column can take. The model gets each one's position in this list."""
    weights: Annotated[tuple[Spread, ...], Field(max_length=256)] = ()
    """How often each category is generated."""
    one_hot: bool = False
    """The model takes one 0 or 1 for each category."""
    faker: FakerField | None = None
    """Generate the column with this Faker method."""
    buckets: Annotated[int, Field(ge=2, le=9_999_999)] | None = None
    """The model takes the CRC-32 of the text, modulo this number."""
    feed: bool = True
    """False keeps the column in the table but from the model."""

    @property
    def width(self) -> int:
        """How many of the model's features it makes."""
        return 0 if not self.feed else len(self.categories) if self.one_hot else 1

    @model_validator(mode="after")
    def _agree(self) -> Self:
        numeric = self.range or self.mean is not None or self.std or self.skewed or self.integer
        if sum(map(bool, (numeric, self.categories, self.faker))) > 1:
            raise ValueError("a column is numbers, categories or Faker values, so keep one")
        if self.weights and len(self.weights) != len(self.categories):
            raise ValueError("give one weight for each category")
        if len(set(self.categories)) != len(self.categories):
            raise ValueError("list each category once")
        if self.one_hot and not self.categories:
            raise ValueError("one_hot needs categories")
        if self.standardise and (self.mean is None or self.std is None):
            raise ValueError("standardise needs mean and std")
        if self.skewed and not (self.mean and self.mean > 0 and self.std):
            raise ValueError("skewed needs std and a positive mean")
        is_text = self.faker not in (None, "latitude", "longitude", "boolean")
        if is_text and self.feed and not self.buckets:
            raise ValueError("a model takes no text, so set buckets, or feed = false")
        return self


class Correlation(Section):
    """How two generated columns move together."""

    columns: tuple[Word, Word]
    """The two columns."""
    value: Annotated[float, Field(gt=-1, lt=1), AfterValidator(_rounded)]
    """Their correlation, between -1 and 1."""


Columns = Annotated[
    dict[Word, ColumnSettings],
    Field(max_length=1024),
    BeforeValidator(_by_name, json_schema_input_type=list[str] | dict[str, ColumnSettings]),
]


class DataSettings(Section):
    calib: OptionalPath = None
    """A file or folder of calibration data."""
    synthetic: bool = False
    """Calibrate on generated data."""
    table: OptionalPath = None
    """A folder that `trtguard calibrate` wrote."""
    eval: OptionalPath = None
    """A file or folder of data to measure accuracy on."""
    samples: PositiveInt | None = None
    """How many samples to generate, or the size of a seeded subset of real data."""
    seed: Seed = 0
    """The seed of generated data and of subsets."""
    preprocess: PresetName | None = None
    """The name of a preprocessing preset for pictures and volumes."""
    tokenizer: OptionalPath = None
    """A tokenizer.json, to encode text and to decode token ids."""
    trusted_keys: tuple[ConfigPath, ...] = ()
    """Public keys whose signatures on calibration tables and synthetic sets are trusted."""
    correlations: Annotated[tuple[Correlation, ...], Field(max_length=1024)] = ()
    """Correlations between the columns of a generated table."""


class InputSettings(Section):
    """What one input of the model takes."""

    kind: Kind | None = None
    """What the input holds. By default its name, type and shape tell."""
    batched: bool | None = None
    """Whether its first axis counts samples. By default its shape tells."""
    batch_axis: Annotated[int, Field(ge=0, le=7)] | None = None
    """The axis that counts samples, from 0. By default the axes' names and the graph tell."""
    size: Annotated[tuple[Side, ...], Field(min_length=1, max_length=8)] | None = None
    """Height and width of a picture, with depth first for a volume; else one sample's shape."""
    preprocess: PresetName | None = None
    """The preset that the picture settings below start from."""
    resize: Literal["crop", "stretch", "letterbox"] | None = None
    """How a picture is brought to size."""
    crop: Annotated[float, Field(ge=0.1, le=1), AfterValidator(_rounded)] | None = None
    """The share of the short side that a centre crop keeps."""
    pad: Annotated[int, Field(ge=0, le=255)] | None = None
    """The grey level of a letterbox's border."""
    multiple: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Where pictures keep their own size, round each side to a multiple of this."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "area"] | None = None
    """The filter for resizing."""
    colour: Literal["rgb", "bgr", "grey"] | None = None
    """The order of the channels."""
    layout: Literal["channels-first", "channels-last"] | None = None
    """Where the channel axis is, or a spectrogram's bands. By default the shape tells."""
    intensity: Literal["unit", "raw", "minmax", "zscore"] | None = None
    """Pixels or audio within 1, as stored, stretched to 0 to 1, or standardised per sample."""
    window: Span | None = None
    """The stored values that become 0 and 1, such as a CT window in Hounsfield units."""
    mean: Annotated[tuple[Number, ...], _AT_LEAST_ONE, _ONE_OR_MORE] | None = None
    """Subtracted from each channel of a picture; for numbers, the mean of generated values."""
    std: Annotated[tuple[Spread, ...], _AT_LEAST_ONE, _ONE_OR_MORE] | None = None
    """Then divides each channel; for numbers, the standard deviation of generated values."""
    content: Content | None = None
    """What generated pictures and volumes look like."""
    language: Language | None = None
    """The language of generated text. By default the tokenizer's vocabulary tells."""
    max_length: Annotated[int, Field(ge=2, le=32768)] | None = None
    """The most tokens in one text, where the model leaves that open."""
    pair: bool | None = None
    """Generate two texts for each sample, as a reranker takes."""
    random_ids: bool | None = None
    """With no tokenizer, calibrate on random token ids within `range`."""
    sample_rate: Annotated[int, Field(ge=4000, le=192_000)] | None = None
    """Samples a second of generated speech. The default is 16000."""
    spectrum: Literal["whisper", "log", "standardised"] | None = None
    """A generated spectrogram's scale: Whisper's, the natural logarithm, or that standardised."""
    columns: Columns = {}
    """A table's columns in the model's order, or the one or two columns that hold the text."""
    range: Span | None = None
    """The lowest and highest generated number, or value of a shape tensor."""
    vocabulary: Annotated[tuple[Count, ...], _AT_LEAST_ONE, _ONE_OR_MORE] | None = None
    """Generate ids below this number, or below these, one for each place on the last axis."""
    value: Annotated[tuple[Number, ...], _AT_LEAST_ONE, _ONE_OR_MORE] | None = None
    """Give the input this number, or these along its last axis, in every sample."""
