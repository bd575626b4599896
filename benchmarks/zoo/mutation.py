"""Damage the layer behind each output in turn, and print the accuracy gate's verdicts as JSON."""

import argparse
import json
from pathlib import Path

from tests.support.mutation import DAMAGES, trials_of_file
from trtguard.core.config import load_config
from trtguard.pipeline.options import with_options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--samples", type=int, required=True)
    parser.add_argument("--gpu", required=True)
    parser.add_argument("--damages", nargs="+", choices=DAMAGES, required=True)
    options = parser.parse_args()
    config = with_options(
        load_config(options.config),
        data={"synthetic": True, "samples": 1},  # Nothing is calibrated.
        accuracy={"samples": options.samples},
        build={"gpus": (options.gpu,)},
    )
    sound, *damaged = trials_of_file(options.model, config, options.damages)
    verdicts = {"sound_passes": not sound.refused, "refused": [], "passed": [], "no_effect": []}
    for trial in damaged:
        passed = "passed" if trial.changes_outputs else "no_effect"
        where = f"{trial.damage} in {trial.layer}, behind {', '.join(trial.outputs)}"
        verdicts["refused" if trial.refused else passed].append(where)
    print(json.dumps(verdicts, indent=1))


if __name__ == "__main__":
    main()
