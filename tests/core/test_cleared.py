import dataclasses

import pytest

from tests.support import models
from tests.support.cleared import cleared
from trtguard.core.cleared import Cleared
from trtguard.core.errors import GateError
from trtguard.core.report import ScanReport, Unscanned
from trtguard.core.seal import SEAL


@pytest.fixture
def passed():
    return cleared(model=models.tabular())


def test_a_cleared_cannot_be_made_or_altered_without_the_seal(passed):
    with pytest.raises(TypeError, match="Only the gate"):
        Cleared(passed.files, passed.report, passed.verdict, passed.settings, object())
    with pytest.raises((TypeError, ValueError), match="seal"):
        dataclasses.replace(passed, files=())


def test_not_even_the_gate_can_clear_what_it_did_not_scan(passed):
    report = ScanReport(1, unscanned=(Unscanned("clip.mp4", "video is not supported"),))
    with pytest.raises(GateError) as raised:
        Cleared(passed.files, report, passed.verdict, passed.settings, SEAL)
    assert raised.value.exit_code == 3
