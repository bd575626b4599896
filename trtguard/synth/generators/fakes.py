"""Faker, seeded from a file's own stream."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from faker import Faker


def seeded_faker(language: str, random: np.random.Generator) -> "Faker":
    faker = _faker("zh_CN" if language == "zh" else "en_US")
    faker.seed_instance(int(random.integers(2**32)))
    return faker


@cache
def _faker(locale: str) -> "Faker":
    from faker import Faker

    # Weighted choices are many times slower.
    return Faker(locale, use_weighting=False)
