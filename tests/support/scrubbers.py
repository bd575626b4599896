"""The scrubber that `trtguard scrub` builds. Its models load once."""

import functools
from dataclasses import replace

from trtguard.core.config import Config
from trtguard.scrub.copy import make_scrubber
from trtguard.scrub.drop.dropper import Dropper
from trtguard.scrub.search.survey import RunSurvey


class OneFileRuns:
    """Takes each file through both passes of a run of its own."""

    def __init__(self, config):
        self.tools = make_scrubber(config)

    def scrub(self, data, name=""):
        return self._surveyed(data, name).scrub(data, name)

    def drop(self, data, name=""):
        return Dropper(self._surveyed(data, name)).drop(data, name)

    def _surveyed(self, data, name):
        run = replace(self.tools, survey=RunSurvey())
        run.survey_file(data, name)
        run.end_survey([name])
        return run


@functools.cache
def scrubber():
    return OneFileRuns(Config())
