"""A classifier service that keeps its users' data out of its logs, its answers and its memory.

    python -m examples.service BUNDLE --key ci.pub --state DIR

POST /classify takes one sample, as the raw bytes of the model's input, and gives the best classes
with a grade each. DELETE /me erases the caller. Both read the user from the header X-User, which
the proxy in front of the service must set. TRTGUARD_PSEUDONYM_KEY must hold a lasting secret.
"""

import argparse
import hashlib
import json
import logging
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import numpy as np

import trtguard
from examples.service_models import load
from trtguard.runtime import AuditLog, ExpiringCache, RedactingFilter, grade, top_k, zeroed_buffer

log = logging.getLogger("service")
Answer = list[dict[str, Any]]


class Classifier:
    def __init__(self, bundle: trtguard.Bundle, precision: str, audit: AuditLog) -> None:
        self.audit = audit
        [spec, *others] = bundle.record.inputs
        if others or len(bundle.record.outputs) > 1:
            raise ValueError("This example serves a model with one input and one output of logits.")
        self._run = load(bundle, precision)
        self._shape, self._type = (1, *spec.shape[1:]), spec.dtype
        self._answers: ExpiringCache[Answer] = ExpiringCache()

    def classify(self, user: str, body: Any, length: int) -> Answer | None:
        """None if the body is not one sample."""
        with zeroed_buffer(self._shape, self._type) as sample:
            if length != sample.nbytes or body.readinto(sample.data.cast("B")) != length:
                return None
            log.debug("input for %s: %s", self.audit.pseudonym(user), sample)
            key = hashlib.sha256(sample.data).digest()
            if answer := self._answers.get(user, key):
                return answer
            logits = self._run(sample)[0].astype(np.float32)
        weights = np.exp(logits - logits.max())
        scores, classes = top_k(weights / weights.sum(), min(3, logits.size))
        pairs = zip(classes.tolist(), grade(scores), strict=True)
        answer = [{"class": index, "confidence": word} for index, word in pairs]
        self._answers.put(user, key, answer)
        return answer

    def forget(self, user: str) -> None:
        self._answers.forget(user)
        self.audit.forget(user)


class Handler(BaseHTTPRequestHandler):
    classifier: Classifier
    timeout = 30
    rbufsize = 1  # A larger buffer would keep a copy of the sample's first bytes.

    def do_POST(self) -> None:
        started, user = time.perf_counter(), self.headers["X-User"]
        if not user or self.path != "/classify":
            return self._reply(HTTPStatus.NOT_FOUND if user else HTTPStatus.UNAUTHORIZED)
        length, answer = self.headers["Content-Length"] or "", None
        try:
            if length.isdecimal():
                answer = self.classifier.classify(user, self.rfile, int(length))
            status = HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST
        except Exception:
            log.exception("inference failed")
            status = HTTPStatus.INTERNAL_SERVER_ERROR
        latency = (time.perf_counter() - started) * 1000
        self.classifier.audit.record(user, "classify", latency, status)
        return self._reply(status, answer)

    def do_DELETE(self) -> None:
        user = self.headers["X-User"]
        if not user or self.path != "/me":
            return self._reply(HTTPStatus.NOT_FOUND if user else HTTPStatus.UNAUTHORIZED)
        self.classifier.forget(user)
        return self._reply(HTTPStatus.OK)

    def log_message(self, format: str, *args: Any) -> None:
        log.info("%s " + format, self.address_string(), *args)

    def _reply(self, status: HTTPStatus, answer: Answer | None = None) -> None:
        body = json.dumps(answer or {"status": status.phrase}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bundle")
    parser.add_argument("--key", required=True, help="the builder's public key")
    parser.add_argument("--state", type=Path, required=True, help="a folder for the two logs")
    parser.add_argument("--precision", default="int8", help="one that the bundle has")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
    options = parser.parse_args()

    options.state.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(options.state / "service.log", encoding="utf-8")
    layout = "%(asctime)s %(levelname)s %(message)s"
    try:
        handler.addFilter(RedactingFilter())
        logging.basicConfig(level=logging.DEBUG, format=layout, handlers=[handler])
        audit = AuditLog(options.state / "audit.jsonl", request_types=["classify"])
        # A private copy is verified and loaded, so that no file can be swapped in between.
        with tempfile.TemporaryDirectory() as private:
            copy = shutil.copytree(options.bundle, Path(private, "bundle"), symlinks=True)
            bundle = trtguard.verify(copy, keys=[options.key])
            Handler.classifier = Classifier(bundle, options.precision, audit)
    except (trtguard.TrtguardError, OSError, ValueError) as error:
        sys.exit(f"Not serving. {error}")

    with HTTPServer(("127.0.0.1", options.port), Handler) as server, suppress(KeyboardInterrupt):
        print(f"Serving on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
