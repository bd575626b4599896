import pytest

from tests.support.checkouts import git
from trtguard.attest.source import describe_source


@pytest.mark.parametrize(
    ("remote", "recorded"),
    [
        ("https://marta:token@git.example/ml/models.git", "https://git.example/ml/models"),
        ("git@git.example:ml/models.git", "https://git.example/ml/models"),
        ("ssh://marta@git.example:22/ml/models", "https://git.example/ml/models"),
        ("/home/marta/models", None),
        ("file:///home/marta/models", None),
        ("C:\\Users\\marta\\models", None),
    ],
)
def test_a_checkout_is_named_without_a_person_a_token_or_a_local_path(remote, recorded):
    git("init", "--quiet", "--initial-branch", "main")
    git("commit", "--quiet", "--allow-empty", "--message", "Start")
    git("remote", "add", "origin", remote)
    source = describe_source({})
    assert (source.repository, source.ref, source.dirty) == (recorded, "refs/heads/main", False)
    assert source.commit == git("rev-parse", "HEAD")


def test_github_actions_gives_the_run_and_not_who_started_it():
    source = describe_source(
        {
            "GITHUB_RUN_ID": "7",
            "GITHUB_REPOSITORY": "ml/models",
            "GITHUB_SHA": "ab" * 20,
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_ACTOR": "marta",
        }
    )
    assert source.run == "https://github.com/ml/models/actions/runs/7/attempts/1"
    assert source.commit == "ab" * 20
    assert "marta" not in source.model_dump_json()


def test_a_gitlab_merge_request_does_not_pass_for_a_branch():
    job = {"GITLAB_CI": "true", "CI_COMMIT_REF_NAME": "main", "CI_JOB_IMAGE": "python:3.11"}
    assert describe_source(job).ref is None
    source = describe_source(job | {"CI_COMMIT_BRANCH": "main"})
    assert (source.ref, source.container_image) == ("refs/heads/main", "python:3.11")
