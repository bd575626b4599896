"""Finding how many of a ranked list are enough, with few of the costly checks."""

from collections.abc import Callable, Iterable


def shortest_prefix(
    length: int,
    is_enough: Callable[[int], bool],
    *,
    guesses: Iterable[int] | None = None,
    has_time: Callable[[], bool] = lambda: True,
) -> int | None:
    """A count from 1 to `length` that is enough, or None.

    The guesses, by default the powers of two, are tried from the smallest, and then `length`.
    While there is time, the first that is enough is narrowed to within an eighth of the least.
    """
    if guesses is None:
        guesses = (1 << power for power in range(length.bit_length()))
    low = 0
    for high in sorted({count for count in (*guesses, length) if 0 < count <= length}):
        if is_enough(high):
            break
        low = high
    else:
        return None
    while high - low > max(1, high // 8) and has_time():
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
