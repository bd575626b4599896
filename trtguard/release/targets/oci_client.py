"""An oras client that gives up in seconds, and signs in as the registry asks it to."""

from typing import Any

import oras.auth
from oras.container import Container
from oras.provider import Registry
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from trtguard.core.errors import UsageError

_CONNECT_AND_READ_SECONDS = (10, 300)
# oras tries every failed request again for over two minutes, even at a wrong address.
_request_once = getattr(Registry.do_request, "__wrapped__", Registry.do_request)


class _Adapter(HTTPAdapter):
    def send(self, request: Any, *arguments: Any, **options: Any) -> Any:
        options["timeout"] = _CONNECT_AND_READ_SECONDS
        return super().send(request, *arguments, **options)


class _Client(Registry):  # type: ignore[misc]
    def do_request(self, *arguments: Any, **options: Any) -> Any:
        try:
            response = _request_once(self, *arguments, **options)
            # oras keeps its first token, which may allow pulling only.
            if response.status_code == 401 and getattr(self.auth, "token", None):
                self.auth.token = None
                response = _request_once(self, *arguments, **options)
        except (ValueError, AttributeError):  # How oras says that it has no credentials to offer.
            response = None
        if response is None or response.status_code in (401, 403):
            raise UsageError(
                f"The registry {self.hostname} refuses access. Sign in with `docker login "
                f"{self.hostname}`, as a user who may use this repository."
            )
        return response


def connect(host: str, repository: str, plain_http: bool) -> tuple[Any, Any]:
    """The client, and the repository as oras names it."""
    client = _Client(hostname=host, insecure=plain_http)
    retries = Retry(2, backoff_factor=0.2, status_forcelist=(429, 502, 503, 504))
    client.session.mount(f"{client.prefix}://", _Adapter(max_retries=retries))
    challenge = client.session.get(f"{client.prefix}://{host}/v2/").headers.get("WWW-Authenticate")
    container = Container("unparsed", registry=host)  # Its parser takes "a.b/c" for a host.
    container.repository = repository
    if challenge:
        if challenge.lower().startswith("basic"):
            client.auth = oras.auth.get_auth_backend("basic", client.session, plain_http)
        client.auth.load_configs(container)
    return client, container
