import pytest

from tests.support.releases import Project


@pytest.fixture
def project(trtguard, _own_directory):
    return Project(trtguard)
