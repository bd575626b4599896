"""A stand-in for a private Sigstore instance, on loopback: Fulcio's and Rekor v1's signing calls.

The real sigstore client signs through it and verifies what it issues, so no test needs the service.
"""

import base64
import hashlib
import json
import struct
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.servers import json_service

ISSUER = "https://issuer.example"
_ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_SCT_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2")
_NAME = x509.Name.from_rfc4514_string("CN=tests")


def identity_token(identity):
    now = int(time.time())
    claims = {"aud": "sigstore", "sub": identity, "iss": ISSUER, "iat": now, "exp": now + 600}
    return jwt.encode(claims, "k" * 32)


class Instance:
    def __init__(self):
        self.url, self.logged = "", 0
        # One key stands for the certificate authority and for both logs.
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

    def trust_config(self):
        since = {"validFor": {"start": "2020-01-01T00:00:00Z"}}
        key = {"rawBytes": _base64(self._der), "keyDetails": "PKIX_ECDSA_P256_SHA_256", **since}
        log = {"baseUrl": self.url, "hashAlgorithm": "SHA2_256", "publicKey": key}
        log["logId"] = {"keyId": _base64(self._id)}
        chain = {"certificates": [{"rawBytes": _base64(self._root.public_bytes(Encoding.DER))}]}
        subject = {"organization": "tests", "commonName": "tests"}
        services = [{"url": self.url, "majorApiVersion": 1, "operator": "tests", **since}]
        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "tlogs": [log],
                "ctlogs": [log],
                "certificateAuthorities": [
                    {"subject": subject, "uri": self.url, "certChain": chain, **since}
                ],
                "timestampAuthorities": [],
            },
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": services,
                "rekorTlogUrls": services,
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaConfig": {"selector": "ANY"},
            },
        }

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
        """The entry, as the only leaf of a tree."""
        self.logged += 1
        proposed = request["spec"]["proposedContent"]
        envelope = json.loads(proposed["envelope"])
        signature = envelope["signatures"][0]["sig"]
        spec = {
            "envelopeHash": _hash(proposed["envelope"].encode()),
            "payloadHash": _hash(base64.b64decode(envelope["payload"])),
            "signatures": [{"signature": signature, "verifier": proposed["verifiers"][0]}],
        }
        body = _json({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        root = hashlib.sha256(b"\0" + body).digest()
        note = f"tests\n1\n{_base64(root)}\n"
        checkpoint = f"{note}\n— tests {_base64(self._id[:4] + self._sign(note.encode()))}\n"
        entry = {"body": _base64(body), "integratedTime": int(time.time())}
        entry |= {"logID": self._id.hex(), "logIndex": 0}
        proof = {"logIndex": 0, "rootHash": root.hex(), "treeSize": 1, "hashes": []}
        verification = {
            "signedEntryTimestamp": _base64(self._sign(_json(entry))),
            "inclusionProof": proof | {"checkpoint": checkpoint},
        }
        return {root.hex(): entry | {"verification": verification}}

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
    instance = Instance()

    def answer(call):
        request = json.loads(call.rfile.read(int(call.headers["Content-Length"])))
        if call.path.endswith("/signingCert"):
            return 201, instance.issue(request, call.headers["Authorization"].split()[1])
        return 201, instance.log(request)

    with json_service(answer) as instance.url:
        yield instance


def _base64(data):
    return base64.b64encode(data).decode()


def _hash(data):
    return {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()}


def _json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _sized(data):
    return len(data).to_bytes(2) + data
