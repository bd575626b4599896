import boto3
import pytest

from tests.support.bundles import make_bundle
from tests.support.releases import tree
from tests.support.servers import moto
from trtguard.release.s3_prefix import S3Prefix


@pytest.fixture
def bucket(s3):
    return s3.split("/")[2]


def keys(client, bucket):
    return [each["Key"] for each in client.list_objects_v2(Bucket=bucket).get("Contents", ())]


def before_upload(monkeypatch, name, action):
    from s3fs import S3FileSystem

    upload = S3FileSystem._put_file

    async def interrupted(self, source, target, **options):
        if target.endswith(name):
            action()
        return await upload(self, source, target, **options)

    monkeypatch.setattr(S3FileSystem, "_put_file", interrupted)


def test_a_bundle_that_another_tool_uploaded_is_approved_and_promoted(
    project, s3, s3_client, bucket
):
    s3_client.put_object(Bucket=bucket, Key="net/", Body=b"")
    s3_client.put_object(Bucket=bucket, Key="net-other/file", Body=b"")
    for name, data in tree(make_bundle()).items():
        s3_client.put_object(Bucket=bucket, Key=f"net/{name}", Body=data)
    project.approve(s3)
    assert project.promote(s3).code == 0
    assert "is a bundle" in project.promote(s3, to=s3).err


def test_a_changed_or_added_object_fails(project, s3, s3_client, bucket):
    project.promote(project.approved(), to=s3)
    for name in ("net.int8.engine", "plugin.so"):
        s3_client.put_object(Bucket=bucket, Key=f"net/1/{name}", Body=b"other")
    report = project.verify(f"{s3}/1")
    assert (report["changed"], report["extra"]) == (["net.int8.engine"], ["plugin.so"])


def test_an_object_whose_name_leaves_the_folder_is_not_downloaded(project, s3, monkeypatch):
    project.promote(project.approved(), to=s3)
    listed = S3Prefix.names
    monkeypatch.setattr(S3Prefix, "names", lambda *arguments: ["../out", *listed(*arguments)])
    result = project.run("verify", f"{s3}/1")
    assert result.code == 5
    assert "a file that no bundle has" in result.err


def test_a_number_that_another_claims_meanwhile_is_left_to_them(
    project, s3, s3_client, bucket, monkeypatch
):
    theirs = {"Bucket": bucket, "Key": "net/1/sbom.cdx.json"}
    before_upload(monkeypatch, theirs["Key"], lambda: s3_client.put_object(**theirs, Body=b"x"))
    assert project.promote(project.approved(), to=s3).out.endswith("/net/2\n")
    assert [key for key in keys(s3_client, bucket) if "/1/" in key] == [theirs["Key"]]
    assert s3_client.get_object(**theirs)["Body"].read() == b"x"


@pytest.mark.parametrize(
    ("name", "records"),
    [("net.int8.engine", []), ("provenance.sigstore.json", ["promotion", "failure"])],
)
def test_an_upload_that_fails_halfway_is_taken_back(
    project, s3, s3_client, bucket, monkeypatch, name, records
):
    def refuse():
        raise PermissionError("Access Denied")

    before_upload(monkeypatch, name, refuse)
    result = project.promote(project.approved(), to=s3)
    assert result.code == 2
    assert f"Cannot use {s3}: Access Denied" in result.err
    assert keys(s3_client, bucket) == []
    assert project.kinds() == records


def test_a_server_that_goes_away_halfway_is_a_clear_error(project, monkeypatch):
    with moto() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{server.address}")
        boto3.Session().client("s3").create_bucket(Bucket="models")
        before_upload(monkeypatch, "net.int8.engine", server.stop)
        result = project.promote(project.approved(), to="s3://models/net")
    assert result.code == 2
    assert "Cannot use s3://models/net" in result.err
    assert project.kinds() == []


def test_what_a_broken_upload_left_is_no_version(project, s3, s3_client, bucket):
    project.promote(project.approved("first"), to=s3)
    s3_client.put_object(Bucket=bucket, Key="net/2/net.int8.engine", Body=b"half")
    assert project.verify(s3)["bundle"] == f"{s3}/1"
    assert "no signed bundle" in project.verify(f"{s3}/2")["failed"]["signature"]
    assert project.promote(project.approved("second"), to=s3).out.endswith("/net/3\n")


@pytest.mark.parametrize(
    ("target", "words"), [("s3://absent/net", "bucket"), ("s3://", "names no")]
)
def test_a_missing_bucket_is_explained_and_not_made(project, s3_client, target, words):
    result = project.promote(project.approved(), to=target)
    assert result.code == 2
    assert words in result.err
    assert "absent" not in [each["Name"] for each in s3_client.list_buckets()["Buckets"]]


def test_a_listing_of_many_pages_is_read_to_its_end(s3, s3_client, bucket, monkeypatch):
    monkeypatch.setattr(S3Prefix, "_PAGE", 2)
    for name in "abcde":
        s3_client.put_object(Bucket=bucket, Key=f"net/{name}", Body=b"")
    assert S3Prefix(s3).names() == list("abcde")
