"""The scrubber that `trtguard scrub` builds. Its models load once."""

import functools

from trtguard.core.config import Config
from trtguard.scrub.copy import make_scrubber


@functools.cache
def scrubber():
    return make_scrubber(Config())
