"""A stand-in for a private Sigstore instance, on loopback: the calls that signing makes.

It answers as Fulcio, Rekor v1 or v2, a timestamp authority and the trust root's TUF repository.
The real sigstore client signs through it and verifies what it issues, so no test needs the service.
"""

import base64
import hashlib
import json
import struct
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)
from securesystemslib.signer import CryptoSigner
from tuf.api import metadata as tuf

from tests.support.releases import need_program
from tests.support.servers import json_service

ISSUER = "https://issuer.example"
_ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_SCT_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2")
_NAME = x509.Name.from_rfc4514_string("CN=tests")
_STAMPER = x509.Name.from_rfc4514_string("CN=timestamps")
_TIMESTAMP_SETTINGS = """
[tsa]
default_tsa = tests
[tests]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256, sha512
ess_cert_id_alg = sha256
"""


def identity_token(identity):
    now = int(time.time())
    claims = {"aud": "sigstore", "sub": identity, "iss": ISSUER, "iat": now, "exp": now + 600}
    return jwt.encode(claims, "k" * 32)


class Instance:
    def __init__(self):
        self.url, self.logged = "", 0
        self.rekor_version = 1
        self.requests = []  # Each one's path, headers and body.
        self.published = {}  # The TUF repository's files, by their paths.
        self._publisher, self._edition = CryptoSigner.generate_ecdsa(), 0
        # One key stands for the certificate authority, both logs and the timestamps.
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._der = self._key.public_key().public_bytes(
            Encoding.DER, PublicFormat.SubjectPublicKeyInfo
        )
        self._id = hashlib.sha256(self._der).digest()
        self._root = (
            self._certificate(self._key.public_key(), _NAME, is_authority=True)
            .add_extension(x509.BasicConstraints(True, None), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self._stamper = (
            self._certificate(self._key.public_key(), _STAMPER, is_authority=False)
            .add_extension(x509.ExtendedKeyUsage([x509.OID_TIME_STAMPING]), critical=True)
            .sign(self._key, hashes.SHA256())
        )

    def trust_config(self):
        since = {"validFor": {"start": "2020-01-01T00:00:00Z"}}
        key = {"rawBytes": _base64(self._der), "keyDetails": "PKIX_ECDSA_P256_SHA_256", **since}
        log = {"baseUrl": self.url, "hashAlgorithm": "SHA2_256", "publicKey": key}
        log["logId"] = {"keyId": _base64(self._id)}
        subject = {"organization": "tests", "commonName": "tests"}

        def authority(*chain):
            listed = [{"rawBytes": _base64(each.public_bytes(Encoding.DER))} for each in chain]
            chained = {"certChain": {"certificates": listed}}
            return {"subject": subject, "uri": self.url, **chained, **since}

        services = [{"url": self.url, "majorApiVersion": 1, "operator": "tests", **since}]
        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "tlogs": [log],
                "ctlogs": [log],
                "certificateAuthorities": [authority(self._root)],
                "timestampAuthorities": [authority(self._stamper, self._root)],
            },
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": services,
                "rekorTlogUrls": [services[0] | {"majorApiVersion": self.rekor_version}],
                "tsaUrls": [services[0] | {"url": f"{self.url}/timestamp"}],
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaConfig": {"selector": "ANY"},
            },
        }

    def publish(self, config):
        """Make this trust configuration the TUF repository's newest. Returns its root.json."""
        self._edition += 1
        until = {"expires": datetime.now(UTC) + timedelta(days=1)}
        root, targets = (
            tuf.Root(consistent_snapshot=False, **until),
            tuf.Targets(self._edition, **until),
        )
        for role in tuf.TOP_LEVEL_ROLE_NAMES:
            root.add_key(self._publisher.public_key, role)
        files = {"trusted_root.json": "trustedRoot", "signing_config.v0.2.json": "signingConfig"}
        for name, part in files.items():
            self.published[f"/targets/{name}"] = data = _json(config[part])
            targets.targets[name] = tuf.TargetFile.from_data(name, data)
        newest = tuf.MetaFile(self._edition)
        snapshot = tuf.Snapshot(self._edition, meta={"targets.json": newest}, **until)
        timestamp = tuf.Timestamp(self._edition, snapshot_meta=newest, **until)
        for role in (root, targets, snapshot, timestamp):
            signed = tuf.Metadata(role)
            signed.sign(self._publisher)
            self.published[f"/{role.type}.json"] = signed.to_bytes()
        return self.published["/root.json"]

    def stamp(self, query):
        """An RFC 3161 timestamp, which OpenSSL writes."""
        key = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        files = {"signer.key": key, "signer.pem": self._stamper.public_bytes(Encoding.PEM)}
        files |= {"query": query, "settings": _TIMESTAMP_SETTINGS.encode(), "serial": b"01"}
        command = ["openssl", "ts", "-reply", "-config", "settings", "-queryfile", "query"]
        with TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout

    def issue(self, request, token):
        claims = jwt.decode(token, options={"verify_signature": False})
        asked = x509.load_pem_x509_csr(base64.b64decode(request["certificateSigningRequest"]))
        names = x509.SubjectAlternativeName([x509.UniformResourceIdentifier(claims["sub"])])
        draft = (
            self._certificate(asked.public_key(), x509.Name([]), is_authority=False)
            .add_extension(names, critical=True)
            .add_extension(x509.ExtendedKeyUsage([x509.OID_CODE_SIGNING]), critical=False)
            .add_extension(x509.UnrecognizedExtension(_ISSUER_EXTENSION, ISSUER.encode()), False)
        )
        stamp = self._timestamp(draft.sign(self._key, hashes.SHA256()).tbs_certificate_bytes)
        leaf = draft.add_extension(stamp, critical=False).sign(self._key, hashes.SHA256())
        chain = [each.public_bytes(Encoding.PEM).decode() for each in (leaf, self._root)]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def log(self, request):
        """Rekor v1's entry for a digest."""
        body = _json(request)
        root, checkpoint = self._tree(body, "tests - 1")
        entry = {"body": _base64(body), "integratedTime": int(time.time())}
        entry |= {"logID": self._id.hex(), "logIndex": 0}
        proof = {"logIndex": 0, "rootHash": root.hex(), "treeSize": 1, "hashes": []}
        verification = {
            "signedEntryTimestamp": _base64(self._sign(_json(entry))),
            "inclusionProof": proof | {"checkpoint": checkpoint},
        }
        return {root.hex(): entry | {"verification": verification}}

    def log_v2(self, request):
        asked = request["hashedRekordRequestV002"]
        data = {"algorithm": "SHA2_256", "digest": asked["digest"]}
        spec = {"hashedRekordV002": {"data": data, "signature": asked["signature"]}}
        body = _json({"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": spec})
        root, checkpoint = self._tree(body, "127.0.0.1")
        proof = {"logIndex": "0", "rootHash": _base64(root), "treeSize": "1", "hashes": []}
        return {
            "logIndex": "0",
            "logId": {"keyId": _base64(self._id)},
            "kindVersion": {"kind": "hashedrekord", "version": "0.0.2"},
            "inclusionProof": proof | {"checkpoint": {"envelope": checkpoint}},
            "canonicalizedBody": _base64(body),
        }

    def _tree(self, body, origin):
        """The root and the signed checkpoint of a tree whose only leaf is this entry."""
        self.logged += 1
        root = hashlib.sha256(b"\0" + body).digest()
        note = f"{origin}\n1\n{_base64(root)}\n"
        signature = _base64(self._id[:4] + self._sign(note.encode()))
        return root, f"{note}\n— {origin.split()[0]} {signature}\n"

    def _certificate(self, key, subject, is_authority):
        now = datetime.now(UTC)
        period = (now - timedelta(minutes=1), now + timedelta(minutes=10))
        usage = x509.KeyUsage(True, *[False] * 4, is_authority, *[False] * 3)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder(_NAME, subject, key, x509.random_serial_number(), *period)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            .add_extension(issuer, critical=False)
        )

    def _timestamp(self, certificate):
        """A signed certificate timestamp, as RFC 6962 lays it out."""
        now = int(time.time()) * 1000
        entry = self._id + len(certificate).to_bytes(3) + certificate
        signature = self._sign(struct.pack("!BBQH", 0, 0, now, 1) + entry + b"\0\0")
        stamp = b"\0" + self._id + struct.pack("!QHBB", now, 0, 4, 3) + _sized(signature)
        listed = _sized(_sized(stamp))
        return x509.UnrecognizedExtension(_SCT_EXTENSION, bytes([4, len(listed)]) + listed)

    def _sign(self, message):
        return self._key.sign(message, ec.ECDSA(hashes.SHA256()))


@contextmanager
def running_instance():
    need_program("openssl")
    instance = Instance()

    def answer(call):
        body = call.rfile.read(int(call.headers.get("Content-Length", 0)))
        instance.requests.append((call.path, str(call.headers), body))
        if call.command == "GET":
            return (
                (200, instance.published[call.path])
                if call.path in instance.published
                else (404, {})
            )
        if call.path == "/timestamp":
            return 200, instance.stamp(body)
        request = json.loads(body)
        if call.path.endswith("/signingCert"):
            return 201, instance.issue(request, call.headers["Authorization"].split()[1])
        return 201, (instance.log_v2 if "/api/v2/" in call.path else instance.log)(request)

    with json_service(answer) as instance.url:
        yield instance


def _base64(data):
    return base64.b64encode(data).decode()


def _json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _sized(data):
    return len(data).to_bytes(2) + data
