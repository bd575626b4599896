"""The accuracy gate: nothing that is over its budget gets signed."""

from trtguard.calib.data.samples import Samples
from trtguard.core.cleared import Cleared
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import Measurement, Metric, Precision
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import SampleSource, record_reference
from trtguard.engine.graph.sessions import Run
from trtguard.engine.options import GraphOptions

_MOST_LISTED = 4
# An engine hides the scores behind a top-k, so the values that it picks are judged against the
# graph's own SNR, less this many decibels.
_PICKED_SLACK_DB = 10.0


def engine_measurement(
    cleared: Cleared, options: GraphOptions, graph: Measurement, evaluation: Samples, run: Run
) -> Measurement:
    metrics = measure_outputs(cleared, options, graph, evaluation, run)
    return graph.model_copy(update={"measured": "engine", "metrics": metrics})


def measure_outputs(
    cleared: Cleared, options: GraphOptions, graph: Measurement, evaluation: Samples, run: Run
) -> tuple[Metric, ...]:
    """Compare what `run` returns, such as a real engine's outputs, with FP32.

    `graph` is the measurement of the graph that the engine was built from.
    """
    with PreparedModel.open(cleared, options, None) as prepared:
        outputs = [output for output in prepared.outputs if not output.inner]
        source = SampleSource.of(evaluation, evaluation.inputs.options.shapes.smallest_batch)
        with record_reference(
            prepared.fp32(), outputs, source, prepared.workspace, "Running FP32"
        ) as reference:
            score = reference.score(run, f"Measuring the {graph.precision.upper()} engine")
    budget = options.budget(int8=graph.int8_share > 0)
    picked = {output.name for output in outputs if output.kind == "picked"}
    floors = {
        metric.output: min(metric.value - _PICKED_SLACK_DB, budget.snr_db)
        for metric in graph.metrics
        if metric.name == "snr_db" and metric.output in picked
    }
    return tuple(
        metric.model_copy(update={"minimum": floors[metric.output]})
        if metric.name == "snr_db" and metric.output in floors
        else metric
        for metric in score.metrics(budget)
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
    """Refuse an INT8 graph that has less than the share `least` of its work in INT8."""
    if measurement.precision == "int8" and measurement.int8_share < max(least, 1e-9):
        cause = (
            f"Only {measurement.int8_share:.1%} of the multiply-accumulates can run in INT8, and "
            f'"quantize.min_int8_share" asks for {least:.0%}.'
        )
        step = "Build with --precision fp16, exclude fewer nodes, or calibrate on other data."
        raise AccuracyError("\n".join([cause, *_tried(measurement), step]))


def shortfall(metric: Metric) -> str:
    if metric.name == "finite":
        return f'{1 - metric.value:.1%} of "{metric.output}" is infinite or NaN where FP32 is not'
    assert metric.minimum is not None
    return (
        f'{metric.name} of "{metric.output}" is {metric.value:.4g}, which is '
        f"{metric.minimum - metric.value:.3g} under the minimum of {metric.minimum:g}"
    )


def _tried(measurement: Measurement) -> list[str]:
    steps = [f"  {step}" for step in measurement.steps]
    return ["What was tried:", *steps] if steps else []


def _advice(precision: Precision, failed: list[Metric], *, searched: bool) -> str:
    ideas = [] if searched else ['leave "quantize.search" on']
    if precision == "int8":
        ideas += [
            "check the preprocessing",
            "calibrate on data that is more like the real inputs",
            "build with --precision fp16",
        ]
    elif precision == "fp16":
        ideas += ['name the nodes at fault in "quantize.keep_fp32"', "build with --precision fp32"]
    else:
        ideas += ["check that the model gives the same result on every run"]
    section = "int8" if precision == "int8" else "fp16"
    if budgeted := [metric.name for metric in failed if metric.name != "finite"]:
        ideas.append(f'lower "accuracy.{section}.{budgeted[0]}" if the loss is acceptable')
    choices = ", or ".join(filter(None, (", ".join(ideas[:-1]), ideas[-1])))
    return f"Nothing was signed. You can {choices}."
