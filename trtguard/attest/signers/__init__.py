"""The kinds of signer: a local key, a key in a KMS or an HSM, and keyless Sigstore."""
