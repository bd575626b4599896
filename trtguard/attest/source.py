"""Where a build ran: the repository, the commit, the CI run and the container image."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from trtguard.attest.checkout import git
from trtguard.core.evidence import SourceRecord

_SCP_STYLE = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/\\]{2,}):(?!//)/?(?P<path>.+)")


def describe_source(env: Mapping[str, str] = os.environ) -> SourceRecord:
    """The source, from the CI system's variables or else git. It holds no name or local path."""
    source = _origin(env)
    changes = git("status", "--porcelain", "--untracked-files=no")
    dirty = None if changes is None else bool(changes)
    return source.model_copy(update={"dirty": dirty, "container_image": _container_image(env)})


def _origin(env: Mapping[str, str]) -> SourceRecord:
    if env.get("GITHUB_RUN_ID"):
        server = env.get("GITHUB_SERVER_URL", "https://github.com")
        repository = f"{server}/{env.get('GITHUB_REPOSITORY', '')}"
        attempt = env.get("GITHUB_RUN_ATTEMPT", "1")
        return SourceRecord(
            ci="github-actions",
            repository=repository,
            ref=env.get("GITHUB_REF"),
            commit=env.get("GITHUB_SHA"),
            run=f"{repository}/actions/runs/{env['GITHUB_RUN_ID']}/attempts/{attempt}",
        )
    if env.get("GITLAB_CI"):
        # A merge request's pipeline has no CI_COMMIT_BRANCH, so it cannot pass for its target.
        branch, tag = env.get("CI_COMMIT_BRANCH"), env.get("CI_COMMIT_TAG")
        return SourceRecord(
            ci="gitlab-ci",
            repository=_public_url(env.get("CI_PROJECT_URL")),
            ref=_ref("heads", branch) or _ref("tags", tag),
            commit=env.get("CI_COMMIT_SHA"),
            run=_public_url(env.get("CI_JOB_URL")),
        )
    if env.get("JENKINS_URL"):
        return SourceRecord(
            ci="jenkins",
            repository=_public_url(env.get("GIT_URL")),
            ref=_ref("heads", env.get("GIT_BRANCH", "").removeprefix("origin/")),
            commit=env.get("GIT_COMMIT"),
            run=_public_url(env.get("BUILD_URL")),
        )
    return SourceRecord(
        repository=_public_url(git("config", "--get", "remote.origin.url")),
        ref=git("symbolic-ref", "--quiet", "HEAD"),
        commit=git("rev-parse", "--verify", "--quiet", "HEAD"),
    )


def _ref(kind: str, name: str | None) -> str | None:
    return f"refs/{kind}/{name}" if name else None


def _public_url(url: str | None) -> str | None:
    """The URL without its user name and token, or None for a local path."""
    if url and (match := _SCP_STYLE.fullmatch(url)):
        url = f"ssh://{match['host']}/{match['path']}"
    parts = urlsplit(url or "")
    if parts.scheme not in ("http", "https", "ssh", "git") or not parts.hostname:
        return None
    web = parts.scheme.startswith("http")
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if web else None
    return (origin or f"https://{parts.hostname}") + parts.path.removesuffix(".git")


def _container_image(env: Mapping[str, str]) -> str | None:
    if image := env.get("TRTGUARD_CONTAINER_IMAGE") or env.get("CI_JOB_IMAGE"):
        return image
    podman = Path("/run/.containerenv")
    described = podman.read_text() if os.access(podman, os.R_OK) else ""
    if match := re.search(r'(?m)^image="(.+)"', described):
        return match[1]
    # NVIDIA's TensorRT image says which release it is, but not its digest.
    release = env.get("NVIDIA_TENSORRT_VERSION")
    return f"nvcr.io/nvidia/tensorrt:{release}-py3" if release else None
