"""The token that making a `Cleared` takes. import-linter lets only the gate import it."""

SEAL = object()
