"""The former home of `KeylessSigner`."""

from trtguard.attest.signers.keyless import KeylessSigner as KeylessSigner
