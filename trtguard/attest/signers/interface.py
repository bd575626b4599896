"""What every signer can do, and how it gets a key file's password or a token's PIN."""

import getpass
import os
import sys
from abc import ABC, abstractmethod

from trtguard.attest.public_key import PublicKey
from trtguard.core.errors import UsageError

PASSWORD_VARIABLE = "TRTGUARD_KEY_PASSWORD"


class Signer(ABC):
    public_key: PublicKey

    @abstractmethod
    def sign(self, message: bytes) -> bytes: ...


def ask_password(name: str, what: str = "password") -> str:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and sys.stdin is not None and sys.stdin.isatty():
        password = getpass.getpass(f"Enter the {what} for {name}: ")
    if not password:
        raise UsageError(f"{name} needs a {what}. Put it in {PASSWORD_VARIABLE}.")
    return password
