"""The detectors, called without the runner around them. Their models load once."""

import functools
import io

from trtguard.core.config import Config
from trtguard.formats.items import Location, Picture
from trtguard.formats.read import read
from trtguard.scrub.scrubber import Scrubber


@functools.cache
def detectors():
    return Scrubber.of(Config())


def in_picture(pixels):
    return list(detectors().pictures.scan(Picture(pixels, Location())))


def in_file(data, name=""):
    return detectors().find(read(io.BytesIO(data), detectors().options, name=name))


def rules(hits):
    return {hit.rule for hit in hits}
