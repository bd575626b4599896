"""The scrubber that `trtguard scrub` builds. Its models load once."""

import functools
from dataclasses import replace

from trtguard.core.config import Config
from trtguard.scrub.copy import make_scrubber
from trtguard.scrub.search.survey import Survey


class OneFileRuns:
    """Takes each file through both passes of a run of its own."""

    def __init__(self, config):
        self.tools = make_scrubber(config)

    def scrub(self, data, name=""):
        run = replace(self.tools, survey=Survey())
        run.survey_file(data, name)
        run.end_survey([name])
        return run.scrub(data, name)


@functools.cache
def scrubber():
    return OneFileRuns(Config())
