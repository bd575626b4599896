"""Playing a CI system's jobs on this machine, from the same YAML that the system would read."""
