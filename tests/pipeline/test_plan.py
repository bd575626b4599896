"""A plan is all that the stages get: no settings object, and nothing in the user's folders."""

import dataclasses
import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel

from tests.support import models
from tests.support.data import tokenizer
from trtguard.core.config import Config, load_config
from trtguard.core.snapshot import open_snapshot
from trtguard.pipeline.checking import ModelCheck
from trtguard.pipeline.evidence import with_inputs
from trtguard.pipeline.planning import plan_build, plan_calibration
from trtguard.pipeline.stages import make_table

MODEL = Path("project/onnx/model.onnx")


@pytest.fixture
def config(trtguard):
    """A hub export with its companions, texts of which one is waived, and a settings file."""
    models.encoder(MODEL)
    tokenizer("project/tokenizer.json")
    Path("project/config.json").write_text('{"max_position_embeddings": 6}')
    Path("project/texts").mkdir()
    Path("project/texts/a.txt").write_text("red sky\nblue sky green red blue sky red green\n")
    Path("project/texts/b.txt").write_text("green sky, says helpdesk@klinik-nord.de\n")
    file = Path("project/trtguard.toml")
    file.write_text('[data]\ncalib = "texts"\n[build]\nout = "out"\n[scan]\noutput = "scan.json"\n')
    waive = ("waive", "project/texts", "--reason", "A shared mailbox", "--expires", "2999-01-01")
    run = trtguard(*waive, "--config", file)
    assert run.code == 0, run.output
    return load_config(file)


def planned(snapshot, config):
    check = ModelCheck(snapshot, MODEL, config)
    check.require_inputs()
    check.require_buildable()
    return plan_build(check)


def parts(value):
    yield value
    if dataclasses.is_dataclass(value) or isinstance(value, BaseModel):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    for part in value if isinstance(value, list | tuple) else ():
        yield from parts(part)


def test_a_plan_holds_no_config_and_no_path_outside_the_snapshot(config):
    with open_snapshot() as snapshot:
        plan = planned(snapshot, config)
    paths = [part for part in parts(plan) if isinstance(part, Path)]
    assert paths and all(path.is_relative_to(snapshot.root) for path in paths)
    assert not any(isinstance(part, Config) for part in parts(plan))
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.graphs.precisions = ("fp32",)


def test_the_provenance_gets_the_options_as_they_were_resolved(config):
    with open_snapshot() as snapshot:
        plan = planned(snapshot, config)
    options = with_inputs(plan.recorded_options, plan.data.inputs.options, plan.data.gate.scan.key)
    assert (config.build.backend, options["build"]["backend"]) == ("auto", "rtx")
    assert (config.data.tokenizer, options["data"]["tokenizer"]) == (None, "given")
    assert (config.inputs, options["inputs"]["input_ids"]["max_length"]) == ({}, 6)


def test_the_stages_run_when_the_user_s_folder_is_gone(config):
    with open_snapshot() as snapshot:
        plan = plan_calibration(snapshot, MODEL, config)
        shutil.rmtree("project")
        table = make_table(snapshot, plan, "max", Path())
    assert (table.samples, table.shapes["input_ids"].max) == (3, (1, 6))
    assert [waiver.reason for waiver in table.verdict.waivers] == ["A shared mailbox"]
