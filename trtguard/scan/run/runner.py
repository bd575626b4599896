"""Moved to `trtguard.scan.runner`."""

from trtguard.scan.runner import scan

__all__ = ["scan"]
