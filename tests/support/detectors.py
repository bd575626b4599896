"""The detectors, called without the runner around them. Their models load once."""

import functools
import io

from trtguard.core.config import Config
from trtguard.formats.items import Location, Picture
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions
from trtguard.scan.detectors.dispatch import Detectors


@functools.cache
def dispatcher():
    return Detectors(Config().rules, offline=False)


def in_picture(pixels):
    return dispatcher().find([Picture(pixels, Location())])


def in_file(data, name=""):
    return dispatcher().find(read(io.BytesIO(data), ReadOptions(), name=name))


def rules(hits):
    return {hit.rule for hit in hits}
