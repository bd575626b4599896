"""Keeping found values out of every output: masked names, and keyed digests."""
