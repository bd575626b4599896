"""Trains the tagger's adapter and its screen. docs/model-card.md says how to run it."""
