"""Every model is pinned, and listed with its terms."""

import re
from pathlib import Path

import pytest
from huggingface_hub import constants

from trtguard import __file__ as package_file
from trtguard.core import downloads
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UnavailableError
from trtguard.scan.detectors import models
from trtguard.scan.detectors.pictures import models as picture_models

WEIGHTS = (".onnx", ".npz", ".npy", ".safetensors")


@pytest.fixture
def nothing_downloaded(monkeypatch, tmp_path):
    monkeypatch.delenv("TRTGUARD_MODELS_DIR", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


def test_every_download_is_of_one_commit():
    for pinned in (*models.downloaded(), picture_models.FACE_FINDER):
        assert re.fullmatch("[0-9a-f]{40}", pinned.revision), pinned.name


def test_every_shipped_model_is_listed_by_its_digest():
    files = [path for path in Path(package_file).parent.rglob("*") if path.suffix in WEIGHTS]
    licences = {model.sha256: model.licence for model in models.describe()}
    assert files and all(licences.get(sha256_file(path)) for path in files)


@pytest.mark.usefixtures("nothing_downloaded")
def test_on_a_new_machine_only_the_downloads_are_missing():
    missing = {model.version for model, ready in models.statuses() if not ready}
    assert missing == {pinned.revision for pinned in models.downloaded()}


def test_the_list_gives_the_terms_that_a_licence_leaves_out(trtguard):
    table, _, terms = trtguard("models", "list").out.partition("Further terms")
    assert all(model.name in table for model in models.describe())
    assert re.search(r"resnet18.*Apache-2.0, and see below", table)
    for expected in ("resnet18.*ImageNet.*non-commercial", "(?i)yunet.*WIDER FACE", "heif.*GPLv2"):
        assert re.search(expected, terms)


@pytest.mark.usefixtures("nothing_downloaded")
@pytest.mark.parametrize(
    ("endpoint", "no_xet", "step"),
    [
        ("", False, "name a mirror in HF_ENDPOINT"),
        ("http://ann:secret@127.0.0.1", False, "set HF_HUB_DISABLE_XET=1"),
        ("http://ann:secret@127.0.0.1", True, "check the mirror"),
    ],
)
def test_a_failed_download_says_how_to_use_a_mirror(monkeypatch, endpoint, no_xet, step):
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", no_xet)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)  # The client then sends nothing.
    with pytest.raises(UnavailableError, match=step) as raised:
        downloads.fetch(picture_models.CLASSIFIER)
    assert "secret" not in str(raised.value)
