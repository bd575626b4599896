"""The `[data]` and `[inputs.NAME]` settings: where samples come from, and how they are prepared."""

from pydantic import NonNegativeInt, PositiveInt

from trtguard.core.config.section import ConfigPath, Section


class DataSettings(Section):
    calib: ConfigPath | None = None
    """A file or folder of calibration data."""
    synthetic: bool = False
    """Calibrate on generated data."""
    table: ConfigPath | None = None
    """A folder that `trtguard calibrate` wrote."""
    eval: ConfigPath | None = None
    """A file or folder of data to measure accuracy on."""
    samples: PositiveInt | None = None
    """How many samples to generate, or the size of a seeded subset of real data."""
    seed: NonNegativeInt = 0
    """The seed of generated data and of subsets."""
    preprocess: str | None = None
    """The name of a preprocessing preset for pictures."""
    tokenizer: ConfigPath | None = None
    """A tokenizer.json, to encode text and to decode token ids."""
    trusted_keys: tuple[ConfigPath, ...] = ()
    """Public keys whose signatures on calibration tables and synthetic sets are trusted."""


class InputSettings(Section):
    """What one input of the model takes."""
