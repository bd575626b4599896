"""Finds what `scrub` removes, which is more than fails the gate."""
