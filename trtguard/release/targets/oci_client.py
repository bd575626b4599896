"""An oras client that gives up in seconds, and signs in as the registry asks it to.

oras's own requests are tried again for over two minutes, even at a wrong address, and take the
credentials to any host that an upload or a redirect leads to. So this client makes its own.
"""

from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from oras.container import Container
from oras.provider import Registry
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from requests.auth import AuthBase
from requests.utils import parse_dict_header
from urllib3 import Retry
from urllib3.util import parse_url

from trtguard.core.errors import UsageError
from trtguard.release.targets.docker_login import DockerLogin, find_login

_CONNECT_AND_READ_SECONDS = (10, 300)
_REFUSALS = (401, 403)
_CHALLENGE = "WWW-Authenticate"


class _Authorization(AuthBase):
    """A header's value. Given as `auth`, it is not replaced by what ~/.netrc holds."""

    def __init__(self, value: str) -> None:
        self._value = value

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        request.headers["Authorization"] = self._value
        return request


class _Client(Registry):  # type: ignore[misc]
    def __init__(self, host: str, repository: str, plain_http: bool) -> None:
        super().__init__(hostname=host, insecure=plain_http)
        self._repository, self._origin = repository, _origin(f"{self.prefix}://{host}")
        self._authorization: _Authorization | None = None
        retries = Retry(2, backoff_factor=0.2, status_forcelist=(429, 502, 503, 504))
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=retries))

    def do_request(self, url: str, method: str = "GET", **options: Any) -> Response:
        if _origin(url) != self._origin:  # Such as the storage behind the registry.
            return self._send(method, url, **options)
        response = self._send(method, url, auth=self._authorization, **options)
        # A token may allow pulling only, and some registries then do not say which one they want.
        if self._refuses(response) and self._authorization and _CHALLENGE not in response.headers:
            response = self._send(method, url, **options)
        if self._refuses(response):
            self._authorization = self._answer(response.headers.get(_CHALLENGE, ""))
            response = self._send(method, url, auth=self._authorization, **options)
        if self._refuses(response):
            raise self._refusal()
        return response

    @cached_property
    def _login(self) -> DockerLogin:
        return find_login(self.hostname, self._repository)

    def _send(self, method: str, url: str, **options: Any) -> Response:
        """One request. requests drops its authorization at a redirect to another host or port."""
        response: Response = self.session.request(
            method, url, timeout=_CONNECT_AND_READ_SECONDS, **options
        )
        return response

    def _refuses(self, response: Response) -> bool:
        """Whether the registry itself refused. No other host's challenge is answered."""
        return response.status_code in _REFUSALS and _origin(response.url) == self._origin

    def _answer(self, challenge: str) -> _Authorization:
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() == "basic" and self._login.basic:
            return _Authorization(f"Basic {self._login.basic}")
        if scheme.lower() != "bearer":
            raise self._refusal()
        fields = {name.lower(): value or "" for name, value in parse_dict_header(rest).items()}
        return _Authorization(f"Bearer {self._login.registry_token or self._fetch_token(fields)}")

    def _fetch_token(self, challenge: dict[str, str]) -> str:
        """Trade the credentials, if there are any, at the token service that the registry names."""
        realm, login = challenge.get("realm", ""), self._login
        if urlsplit(realm).scheme not in ("https", self.prefix):
            raise UsageError(
                f"The registry {self.hostname} names no token service with an https:// address, "
                "so it was sent no credentials. Ask its administrator to mend the realm."
            )
        asked = {name: challenge[name] for name in ("service", "scope") if challenge.get(name)}
        if login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.identity_token}
            form = asked | grant | {"client_id": "trtguard"}
            # A redirect would take the form along, and the token in it.
            response = self._send("POST", realm, data=form, allow_redirects=False)
        else:
            auth = _Authorization(f"Basic {login.basic}") if login.basic else None
            query = asked | {"scope": asked.get("scope", "").split()}
            response = self._send("GET", realm, params=query, auth=auth)
        if response.status_code >= 500:
            response.raise_for_status()
        answer = response.json() if response.status_code == 200 else {}
        if not (token := answer.get("access_token") or answer.get("token")):
            raise self._refusal()
        return str(token)

    def _refusal(self) -> UsageError:
        return UsageError(
            f"The registry {self.hostname} refuses access. Sign in with `docker login "
            f"{self.hostname}`, as a user who may use this repository. {self._login.source}"
        )


def connect(host: str, repository: str, plain_http: bool) -> tuple[Any, Any]:
    """The client, and the repository as oras names it."""
    container = Container("unparsed", registry=host)  # Its parser takes "a.b/c" for a host.
    container.repository = repository
    return _Client(host, repository, plain_http), container


def _origin(url: str) -> tuple[str | None, str | None, int]:
    """The scheme, host and port that requests would connect to."""
    parts = parse_url(url)
    return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)
