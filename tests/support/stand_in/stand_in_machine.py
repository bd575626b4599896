"""What the stand-ins for TensorRT and the CUDA driver share: one machine, and its journal."""

import json
import os
from pathlib import Path

FAULTS = os.environ["STAND_IN_FAULTS"].split()
CAPABILITY = int(os.environ["STAND_IN_GPU"])
DRIVER_CUDA = 12040 if "cuda-12-driver" in FAULTS else 13010

memory = {}  # The GPU's, by address.


def note(event, **details):
    with Path(os.environ["STAND_IN_JOURNAL"]).open("a") as journal:
        print(json.dumps({"event": event, **details}), file=journal)
