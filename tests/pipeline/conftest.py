import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.models import tabular
from trtguard.attest.keys import generate_key


@pytest.fixture
def project(monkeypatch):
    """A small model, clean data for it, a key, and a scratch folder that a test can look into."""
    tabular()
    np.save("calib.npy", np.random.default_rng(0).normal(size=(96, 4)).astype(np.float32))
    generate_key(Path("ci"), None)
    Path("trtguard.toml").write_text('[build]\ncheck_environment = "off"\n')
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return scratch


@pytest.fixture
def leftovers(project):
    """Lists the bundle, and every private directory, that a run left behind."""

    def find():
        names = [path.name for folder in (Path(), project) for path in folder.iterdir()]
        return [name for name in names if name == "out" or name.startswith(".trtguard")]

    return find
