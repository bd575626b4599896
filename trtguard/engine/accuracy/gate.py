"""The accuracy gate: nothing that is over its budget gets signed."""

from trtguard.calib.data.samples import Samples
from trtguard.core.cleared import Cleared
from trtguard.core.config.accuracy import Int8Budget
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import Measurement, Metric, Precision
from trtguard.core.record import QUANTISED
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import SampleSource
from trtguard.engine.graph.sessions import Run, random_nodes
from trtguard.engine.options import GraphOptions

_MOST_LISTED = 4
# An engine hides its picks and the scores behind them, so its picked rows are judged against the
# graph's own figure, less this many decibels. A floor under the least would catch nothing.
_PICKED_SLACK_DB, _LEAST_FLOOR_DB = 10.0, 6.0


def engine_measurement(
    cleared: Cleared, options: GraphOptions, graph: Measurement, evaluation: Samples, run: Run
) -> Measurement:
    """Compare what `run` returns, a real engine's outputs, with FP32.

    `graph` is the measurement of the graph that the engine was built from. It stands for the
    engine if FP32 can give none of the outputs, or if the model draws random numbers, which no two
    libraries draw alike.
    """
    with PreparedModel.open(cleared, options, None) as prepared:
        is_hidden = all(output.inner or output.unmeasurable for output in prepared.outputs)
        if is_hidden or random_nodes(prepared.model):
            return graph
        with prepared.reference(SampleSource.of(evaluation, 1), "Running FP32") as reference:
            label = f"Measuring the {graph.precision.upper()} engine"
            score = reference.score(run, label, is_engine=True)
    budget = options.budget(quantised=graph.int8_share + graph.fp8_share > 0)
    most = options.accuracy.int8.group_snr_db  # Ties fall as they may in FP16 too.
    floors = {
        (metric.name, metric.output): min(metric.value - _PICKED_SLACK_DB, most)
        for metric in graph.metrics
        if metric.name == "sorted_snr_db"
        and metric.value - _PICKED_SLACK_DB >= _LEAST_FLOOR_DB
        and options.accuracy.outputs.get(metric.output) != "ignore"
    }
    metrics = tuple(
        metric.model_copy(
            update={"minimum": floors.get((metric.name, metric.output), metric.minimum)}
        )
        for metric in score.metrics(budget)
    )
    return graph.model_copy(
        update={"measured": "engine", "metrics": metrics, "not_checked": score.not_checked(metrics)}
    )


def require_within_budget(measurement: Measurement) -> None:
    failed = [metric for metric in measurement.metrics if not metric.passed]
    if not failed:
        return
    lines = [f"The {measurement.precision.upper()} {measurement.measured} is over its budget:"]
    lines += [f"  {shortfall(metric)}" for metric in failed[:_MOST_LISTED]]
    if len(failed) > _MOST_LISTED:
        lines.append(f"  and {len(failed) - _MOST_LISTED} more")
    lines += _tried(measurement)
    lines.append(_advice(measurement.precision, failed, searched=bool(measurement.steps)))
    raise AccuracyError("\n".join(lines))


def require_precision_reached(measurement: Measurement, least: float) -> None:
    """Refuse an INT8 or FP8 graph that has less than the share `least` of its work in that type."""
    shares = {"int8": measurement.int8_share, "fp8": measurement.fp8_share}
    if (share := shares.get(measurement.precision, 1.0)) < max(least, 1e-9):
        cause = (
            f"Only {share:.1%} of the multiply-accumulates can run in "
            f'{measurement.precision.upper()}, and "quantize.min_int8_share" asks for {least:.0%}.'
        )
        step = "Build with --precision fp16, exclude fewer nodes, or calibrate on other data."
        raise AccuracyError("\n".join([cause, *_tried(measurement), step]))


def shortfall(metric: Metric) -> str:
    if metric.name == "finite":
        return f'{_lost(metric)} of "{metric.output}" is infinite or NaN where FP32 is not'
    if metric.name == "exact_indices":
        return f'{_lost(metric)} of the indices in "{metric.output}" are not FP32\'s'
    assert metric.minimum is not None
    return (
        f'{metric.name} of "{metric.output}" is {metric.value:.4g}, which is '
        f"{metric.minimum - metric.value:.3g} under the minimum of {metric.minimum:g}"
    )


def _lost(metric: Metric) -> str:
    return f"{1 - metric.value:.1%}" if metric.value <= 0.999 else "under 0.1%"


def _tried(measurement: Measurement) -> list[str]:
    steps = [f"  {step}" for step in measurement.steps]
    return ["What was tried:", *steps] if steps else []


def _advice(precision: Precision, failed: list[Metric], *, searched: bool) -> str:
    ideas = [] if searched else ['leave "quantize.search" on']
    if precision in QUANTISED:
        ideas += [
            "check the preprocessing",
            "calibrate on data that is more like the real inputs",
            "build with --precision fp16",
        ]
    elif precision in ("fp16", "bf16"):
        ideas += ['name the nodes at fault in "quantize.keep_fp32"', "build with --precision fp32"]
    else:
        ideas += ["check that the model gives the same result on every run"]
    section = "int8" if precision in QUANTISED else "fp16"
    if budgeted := [metric.name for metric in failed if metric.name in Int8Budget.model_fields]:
        ideas.append(f'lower "accuracy.{section}.{budgeted[0]}" if the loss is acceptable')
    elif own := [metric.output for metric in failed if metric.custom]:
        ideas.append(f"lower MINIMUMS in {own[0]} if the loss is acceptable")
    choices = ", or ".join(filter(None, (", ".join(ideas[:-1]), ideas[-1])))
    return f"Nothing was signed. You can {choices}."
