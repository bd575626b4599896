"""The password of a key file, or the PIN of a token."""

import getpass
import os
import sys

from trtguard.core.errors import UsageError

PASSWORD_VARIABLE = "TRTGUARD_KEY_PASSWORD"


def ask_password(name: str, what: str = "password") -> str:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and sys.stdin is not None and sys.stdin.isatty():
        password = getpass.getpass(f"Enter the {what} for {name}: ")
    if not password:
        raise UsageError(f"{name} needs a {what}. Put it in {PASSWORD_VARIABLE}.")
    return password
