"""Files through the real gate, for tests of the stages behind it."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

from trtguard.core.config import Config
from trtguard.core.snapshot import Role, Snapshot
from trtguard.pipeline.snapshotting import copy_data, list_data
from trtguard.scan import gate


def cleared(config=None, inputs=(), **paths):
    """`cleared(model="m.onnx", calibration="folder")`: each keyword is a role."""
    config = config or Config()
    snapshot = Snapshot(Path(tempfile.mkdtemp(prefix="snapshot-", dir=".")).absolute())
    for role, path in paths.items():
        listing = list_data(snapshot, Role(role), Path(path), config.scan, config.folder)
        copy_data(snapshot, Role(role), listing)
    plan = gate.GatePlan.of(config).for_inputs(inputs)
    gate.complete_snapshot(snapshot, plan, [Path(path) for path in paths.values()], config.folder)
    # Compiling the pre-filter, in a new worker for each test, would take most of their time.
    with mock.patch.object(gate, "stop_idle_workers"):
        return gate.clear(snapshot, replace(plan, scan=replace(plan.scan, trust_cache=True)))
