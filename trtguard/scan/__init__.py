"""Finding personal data. `runner.scan` serves the scan commands, and `gate.clear` a build."""
