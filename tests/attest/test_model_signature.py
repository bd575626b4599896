import pytest
from model_signing import verifying

from tests.support.bundles import make_bundle, make_key
from tests.support.releases import Project, flip
from trtguard.core.errors import UsageError


def verify_model(bundle, key="keys/ci.pub"):
    config = verifying.Config().use_elliptic_key_verifier(public_key=key)
    config.verify(bundle, bundle / "model.sig")


def test_model_signing_accepts_a_bundle_before_and_after_approval(trtguard):
    project, bundle = Project(trtguard), make_bundle(model_signature=True)
    verify_model(bundle)
    project.approve()
    verify_model(bundle)
    assert not project.verify()["failed"]


def test_model_signing_refuses_another_key_and_a_changed_engine():
    bundle = make_bundle(model_signature=True)
    make_key("stranger")
    with pytest.raises(ValueError, match="Key mismatch"):
        verify_model(bundle, "stranger.pub")
    flip(bundle / "net.int8.engine")
    with pytest.raises(ValueError, match=r"net\.int8\.engine"):
        verify_model(bundle)


def test_a_model_signature_needs_a_key():
    with pytest.raises(UsageError, match="needs a key"):
        make_bundle(key=None, model_signature=True)
