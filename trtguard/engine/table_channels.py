"""The statistics of each channel that a calibration table carries to a build with no samples."""

from pathlib import Path

from trtguard.calib.channel_summary import ChannelSummary
from trtguard.calib.data.samples import Samples
from trtguard.calib.input_summary import FEWEST_FOR_MEANS
from trtguard.core.cleared import Cleared
from trtguard.engine.accuracy.tuning import tuning_set
from trtguard.engine.graph.layers import is_quantised
from trtguard.engine.graph.weight_store import WeightStore
from trtguard.engine.int8.channels import measure_channels
from trtguard.engine.int8.eligibility import allowed_layers
from trtguard.engine.passes.prepare import load_prepared


def summarise_channels(
    cleared: Cleared, samples: Samples, workspace: Path
) -> dict[str, ChannelSummary]:
    if samples.count < FEWEST_FOR_MEANS:
        return {}
    model, weight_store = load_prepared(cleared.model.path), WeightStore(workspace)
    if is_quantised(model):
        return {}
    with tuning_set(samples, fewest=FEWEST_FOR_MEANS) as tuning:
        channels = measure_channels(model, weight_store, allowed_layers(model, ()), tuning)
    return {tensor: each.summary() for tensor, each in channels.items()}
