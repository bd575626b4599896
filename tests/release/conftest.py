import secrets

import boto3
import pytest

from tests.support.releases import Project
from tests.support.servers import moto, registry, stay_on_loopback


@pytest.fixture
def project(trtguard, _own_directory):
    return Project(trtguard)


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch, _own_directory):
    stay_on_loopback(monkeypatch)


@pytest.fixture(scope="session")
def registry_server(tmp_path_factory):
    with registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture(scope="session")
def moto_server():
    with moto() as server:
        yield server


@pytest.fixture
def oci(registry_server):
    """The address of a repository that does not exist yet."""
    return f"oci://{registry_server.address}/models/net-{secrets.token_hex(4)}"


@pytest.fixture
def s3_client(moto_server, monkeypatch, _on_loopback):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{moto_server.address}")
    return boto3.Session().client("s3")


@pytest.fixture
def s3(s3_client):
    """The address of a prefix in a new bucket."""
    bucket = f"models-{secrets.token_hex(4)}"
    s3_client.create_bucket(Bucket=bucket)
    return f"s3://{bucket}/net"
