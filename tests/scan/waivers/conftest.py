import pytest

from tests.support.scans import NEXT_YEAR


@pytest.fixture
def waive(trtguard, results):
    def run(*arguments, reason="a test mailbox", expires=NEXT_YEAR, env=None):
        return trtguard("waive", *arguments, "--reason", reason, "--expires", expires, env=env)

    return run
