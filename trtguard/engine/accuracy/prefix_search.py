"""Finding how many of a ranked list are enough, with few of the costly checks."""

from collections.abc import Callable


def shortest_prefix(length: int, is_enough: Callable[[int], bool]) -> int | None:
    """The least count from 1 to `length` that is enough, to within an eighth, or None."""
    low, high = 0, min(1, length)
    while high and not is_enough(high):
        if high == length:
            return None
        low, high = high, min(2 * high, length)
    while high - low > max(1, high // 8):
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high or None
