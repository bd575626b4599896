"""What a generator is, and how the one for a recipe's part is found."""

from importlib import import_module
from typing import Protocol

import numpy as np

from trtguard.synth.recipe import Part


class FileGenerator(Protocol):
    """A module of this package that is named for a kind of input, such as `picture`."""

    def make(self, part: Part, random: np.random.Generator, count: int) -> bytes:
        """The bytes of one file that holds `count` samples."""


def generator_for(part: Part) -> FileGenerator:
    """Import on demand, because OpenCV and Faker are slow to load."""
    generator: FileGenerator = import_module(f"{__package__}.{part.generator}")
    return generator
