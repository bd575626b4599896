"""Presidio's analyser and the recognisers that run in it.

Presidio takes over a second to import, so all but the guard are imported where first needed.
"""
