"""Refusing a set whose samples could not calibrate a model, or measure one."""

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core.errors import UsageError
from trtguard.model.described import PICTURE_KINDS, SIGNAL_KINDS, quoted
from trtguard.model.feeding import Array


def require_variety(samples: Samples) -> None:
    """Refuse all zeros, and one sample repeated. A sound set is known after its first samples."""
    fed = [inp for inp in samples.inputs if inp.kind in SIGNAL_KINDS]
    # A state or a flag may well be zero throughout, if another input carries the signal.
    signals = [inp.name for inp in fed if inp.kind in (*PICTURE_KINDS, "text")]
    zeros, varies = [inp.name for inp in fed], False
    first: dict[str, Array] = {}
    for batch in samples.batches(1):
        for row in range(batch.count):
            sample = {inp.name: samples.rows(batch, inp.name)[row * inp.batched] for inp in fed}
            first = first or {name: np.array(values) for name, values in sample.items()}
            varies = varies or not all(np.array_equal(sample[n], first[n]) for n in first)
            zeros = [name for name in zeros if not sample[name].any()]
        if varies and not set(zeros) & set(signals):
            return
    what = f"The {samples.record.role} data"
    if len(zeros) == len(fed) or set(zeros) & set(signals):
        raise UsageError(
            f"{what} is all zeros for {quoted(zeros)}, so it shows no range of values. Give real "
            "samples and check their preprocessing, or use --synthetic."
        )
    pictures = [inp for inp in fed if inp.kind in PICTURE_KINDS]
    if samples.count == 1 and any(len(np.unique(first[i.name])) <= i.channels for i in pictures):
        raise UsageError(
            f"{what} is one picture of one colour, so it shows no range of values. Give real "
            "samples, or use --synthetic."
        )
    if samples.count > 1:
        raise UsageError(
            f"{what} is one sample repeated: all {samples.count} are identical, so they show no "
            "range of values. Give different samples and check their preprocessing, or use "
            "--synthetic."
        )
