"""What every signer can do."""

from abc import ABC, abstractmethod

from trtguard.attest.public_key import PublicKey


class Signer(ABC):
    @property
    @abstractmethod
    def public_key(self) -> PublicKey: ...

    @abstractmethod
    def sign(self, message: bytes) -> bytes: ...

    @property
    def id(self) -> str:
        """Who signs: the key's id, or the identity of a keyless signer."""
        return self.public_key.id
