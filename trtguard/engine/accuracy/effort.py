"""How much a search may try, from an estimate of what the build costs without one.

The estimates are in seconds of one core. They come from the model's size and never from a clock,
so that the same inputs give the same graph on any machine.
"""

from dataclasses import dataclass

from typing_extensions import Self

from trtguard.engine.accuracy.reference import batch_size
from trtguard.engine.graph.sessions import weight_bytes
from trtguard.engine.task import RewriteTask

# Seconds to rewrite a graph and open it in onnxruntime.
_OPEN, _OPEN_NODE, _OPEN_BYTE = 5e-3, 6e-4, 1.5e-9
# A finished graph, with its FP16 part simulated, has this many times the nodes of a trial.
_FINISHED_NODES = 2.5
# Seconds to run it, and to compare its results.
_RUN_NODE, _RUN_MAC, _RUN_VALUE = 2e-5, 1 / 3.5e10, 3e-8
# A build with no search starts up, handles the graph about this often, TensorRT's work included,
# and runs each evaluation sample in FP32 and in each precision.
_START, _OPENINGS, _EVALUATIONS = 4.0, 15, 3
# A search may add this share to it. A long build gets a smaller share, and some seconds.
_SHARE, _LONG_SHARE, _LONG_SECONDS = 0.7, 0.3, 10.0
# Fewer batches than this say little. A model that takes longer for them makes do with two.
_USUAL_BATCHES, _USUAL_SECONDS = 4, 0.6


@dataclass(frozen=True)
class Effort:
    opening: float  # To make one trial graph and load it.
    finishing: float  # The same for a finished graph.
    batch: float  # To run one of the smallest batches.
    evaluation: float  # To run all of the evaluation samples.
    allowance: float  # For the whole search, if no repair is needed.

    @classmethod
    def of(cls, task: RewriteTask) -> Self:
        model, typical, samples = task.prepared.model, task.tuning.typical, task.evaluation
        nodes = sum(1 for _ in model.graph.all_nodes())
        opening = _OPEN + nodes * _OPEN_NODE + weight_bytes(model) * _OPEN_BYTE
        finishing = opening + (_FINISHED_NODES - 1) * nodes * _OPEN_NODE
        most = 1 if samples.mask or samples.fixed_batch else samples.most_in_batch
        joined = min(batch_size(typical.size), most)
        batch = nodes * _RUN_NODE / joined + task.work.total * _RUN_MAC + typical.size * _RUN_VALUE
        calibrated = task.tuning.samples.count if task.has_calibration_data else 0
        calibration, evaluation = (n / typical.count * batch for n in (calibrated, samples.count))
        plain = _START + _OPENINGS * opening + calibration + _EVALUATIONS * evaluation
        allowance = min(_SHARE * plain, _LONG_SHARE * plain + _LONG_SECONDS)
        return cls(opening, finishing, batch, evaluation, allowance)

    def plan(self, share: float, wanted: int, *, least: int) -> tuple[int, int]:
        """How many of the trials wanted a share of the allowance buys, and the batches for each."""
        seconds = share * self.allowance
        usual = max(min(_USUAL_BATCHES, _USUAL_SECONDS / self.batch), 2)
        batches = int(max(usual, self.opening / 4 / self.batch))  # These few are almost free.
        trials = min(max(int(seconds / self.trial(batches)), least), wanted)
        return trials, max(batches, int((seconds / trials - self.opening) / self.batch))

    def trial(self, batches: int) -> float:
        return self.opening + batches * self.batch
