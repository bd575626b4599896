"""The former name of `interface`."""

from trtguard.runtime.logs.interface import IMAGE_PATH, TENSOR_DUMP, Run, Style

__all__ = ["IMAGE_PATH", "TENSOR_DUMP", "Run", "Style"]
