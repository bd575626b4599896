"""The few figures of a measurement that a person reads first. All of them are gated."""

from trtguard.core.evidence import AccuracyReport, Measurement, NotChecked

# What a release is decided on comes first. Agreement that counts near ties comes last.
_SPELLINGS = {
    "detection_recall": "{:.1%} of detections kept",
    "detection_precision": "{:.1%} not spurious",
    "token_agreement": "token agreement {:.1%}",
    "mask_overlap": "mask overlap {:.3f}",
    "class_overlap": "worst class {:.3f}",
    "clear_top1_agreement": "clear top-1 agreement {:.1%}",
    "box_overlap": "box overlap {:.3f}",
    "centred_cosine": "centred cosine {:.4f}",
    "snr_db": "SNR {:.1f} dB",
    "group_snr_db": "worst part {:.1f} dB",
    "sorted_snr_db": "SNR of picked rows {:.1f} dB",
    "top1_agreement": "top-1 agreement {:.1%}",
    "label_agreement": "label agreement {:.1%}",
}


def headlines(measurement: Measurement) -> list[str]:
    """The user's own metrics, and then the worst output's figure for each built-in one."""
    unchecked = measurement.unchecked_outputs
    gated = [m for m in measurement.metrics if m.minimum is not None and m.output not in unchecked]
    figures = [f"{metric.name} {metric.value:.4g}" for metric in gated if metric.custom]
    for name, spelling in _SPELLINGS.items():
        if values := [metric.value for metric in gated if metric.name == name]:
            figures.append(spelling.format(min(values)))
    return figures or ["no output was checked"]


def not_checked(accuracy: AccuracyReport) -> list[str]:
    """What the measurements leave open, with the precisions where that is not all of them."""
    precisions: dict[NotChecked, list[str]] = {}
    for measurement in accuracy.measurements:
        for entry in measurement.not_checked:
            precisions.setdefault(entry, []).append(measurement.precision.upper())
    return [
        str(entry) if len(names) == len(accuracy.measurements) else f"{entry} ({', '.join(names)})"
        for entry, names in precisions.items()
    ]
