"""A real OCI registry and moto's AWS server, on loopback, for as long as a test needs them."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.releases import need_program


def stay_on_loopback(monkeypatch):
    """Dummy credentials, no metadata look-up, no proxy, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "HOME": os.path.abspath("home"),  # noqa: PTH100
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)


class Server:
    def __init__(self, command, port, env=None):
        self.address = f"127.0.0.1:{port}"
        self._process = subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self._port = port

    def __enter__(self):
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                    return self
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"{self._process.args} did not start")

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def registry(folder, auth=None):
    """`auth` is that section of the registry's settings."""
    folder.mkdir(exist_ok=True)
    port = _free_port()
    settings = {
        "version": "0.1",
        "http": {"addr": f"127.0.0.1:{port}"},
        "storage": {"filesystem": {"rootdirectory": str(folder / "blobs")}},
    }
    (folder / "registry.yml").write_text(json.dumps(settings | ({"auth": auth} if auth else {})))
    command = [need_program("docker-registry"), "serve", folder / "registry.yml"]
    # Release 3 of the registry would otherwise export traces.
    with Server(command, port, {"OTEL_TRACES_EXPORTER": "none"}) as server:
        yield server


def moto():
    port = _free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    return Server(command, port, {"AWS_EC2_METADATA_DISABLED": "true"})


@contextmanager
def json_service(answer):
    """Yield its address.

    `answer` takes each request, and gives a status, a JSON value or bytes, and any header pairs.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, value, *headers = answer(self)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(value if isinstance(value, bytes) else json.dumps(value).encode())

        do_HEAD = do_POST = do_PUT = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]
