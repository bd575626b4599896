"""The credentials that `docker login` stored for a registry, looked up as Docker does."""

import base64
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel, Field

from trtguard.core.errors import UsageError, file_errors

_HUB_HOSTS = ("docker.io", "index.docker.io", "registry-1.docker.io")
_HUB_KEY = "https://index.docker.io/v1/"
_HELPER_SECONDS = 120  # It may wait for a keychain to be unlocked.
# The words of the credential helpers' protocol.
_TOKEN_USER, _NOT_FOUND = "<token>", b"credentials not found"


@dataclass(frozen=True)
class DockerLogin:
    source: str  # Where it came from, or why there is none: a sentence for an error.
    basic: str = field(default="", repr=False)  # USER:PASSWORD, in base64.
    identity_token: str = field(default="", repr=False)  # An OAuth2 refresh token.
    registry_token: str = field(default="", repr=False)  # A bearer token, ready to send.

    def __bool__(self) -> bool:
        return bool(self.basic or self.identity_token or self.registry_token)


class _Entry(BaseModel):
    auth: str | None = None
    username: str | None = None
    password: str | None = None
    identitytoken: str | None = None
    registrytoken: str | None = None


class _Settings(BaseModel):
    auths: dict[str, _Entry] | None = None
    helpers: dict[str, str] | None = Field(None, alias="credHelpers")
    store: str | None = Field(None, alias="credsStore")


class _HelperError(Exception):
    """A credential helper gave no answer. Its own words are left out: they may hold a secret."""


def find_login(host: str, repository: str) -> DockerLogin:
    """The host's credentials: from its helper or the store, or else from the file itself."""
    file = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
    settings = _read_settings(file)
    auths, helpers = settings.auths or {}, settings.helpers or {}
    keys = _keys_for(host, repository, [*auths])
    helper = next((helpers[key] for key in _keys_for(host, repository, [*helpers])), settings.store)
    nothing = DockerLogin(f"{file} has no credentials for it.")
    if helper:
        program = f"docker-credential-{helper}"
        # A helper knows a login by the spelling that it was stored under.
        names = dict.fromkeys([*keys, _HUB_KEY if host in _HUB_HOSTS else host])
        try:
            if login := next(filter(None, (_ask_helper(program, name) for name in names)), None):
                return login
            nothing = DockerLogin(f"{program} has no credentials for it.")
        except _HelperError as error:  # A public repository needs none, so this is not yet fatal.
            nothing = DockerLogin(f"{program}, which {file} names, {error}.")
    return next(filter(None, (_from_entry(auths[key], file) for key in keys)), nothing)


def _read_settings(file: Path) -> _Settings:
    with file_errors(file):
        data = file.read_bytes() if file.exists() else b""
    try:
        return _Settings.model_validate(json.loads(data) if data.strip() else {})
    except ValueError:  # Its text would quote the file.
        raise UsageError(
            f"{file} is not a Docker configuration. Mend it, or remove it and run `docker login`."
        ) from None


def _keys_for(host: str, repository: str, keys: list[str]) -> list[str]:
    """The keys that name this host and port. The longest path to the repository comes first."""

    def closeness(key: str) -> int:
        path = _split(key)[1]
        return len(path) if not path or f"{repository}/".startswith(f"{path}/") else -1

    own = (key for key in keys if _split(key)[0] == _split(host)[0])
    return sorted(own, key=lambda key: (-closeness(key), key != host))


def _split(key: str) -> tuple[str, str]:
    """The host and the path of a key such as `HOST`, `HOST/team` or `https://HOST/v1/`."""
    host, _, path = key.removeprefix("https://").removeprefix("http://").partition("/")
    host = host.lower()
    return _HUB_HOSTS[0] if host in _HUB_HOSTS else host, path.strip("/")


def _from_entry(entry: _Entry, file: Path) -> DockerLogin:
    return DockerLogin(
        f"The credentials came from {file}.",
        basic="".join((entry.auth or "").split()) or _basic(entry.username, entry.password),
        identity_token=entry.identitytoken or "",
        registry_token=entry.registrytoken or "",
    )


def _ask_helper(program: str, name: str) -> DockerLogin | None:
    if not (path := shutil.which(program)):
        raise _HelperError("is not on the PATH")
    try:
        run = subprocess.run(
            [path, "get"], input=name.encode(), capture_output=True, timeout=_HELPER_SECONDS
        )
        if run.returncode and _NOT_FOUND in run.stdout:
            return None
        run.check_returncode()
        answer = json.loads(run.stdout)
        user, secret = str(answer["Username"]), str(answer["Secret"])
    except (OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError):
        raise _HelperError("failed") from None
    login = DockerLogin(f"The credentials came from {program}.")
    if user == _TOKEN_USER:
        return replace(login, identity_token=secret)
    return replace(login, basic=_basic(user, secret))


def _basic(user: str | None, password: str | None) -> str:
    return base64.b64encode(f"{user or ''}:{password}".encode()).decode() if password else ""
