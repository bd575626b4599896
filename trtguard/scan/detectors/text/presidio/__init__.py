"""Presidio's analyser and the recognisers that run in it.

Presidio takes about a second to import, so these modules are imported where they are first needed.
"""
