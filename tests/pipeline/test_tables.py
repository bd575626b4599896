import contextlib
import json
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import onnx
import pytest
from pydantic import ValidationError

from tests.support import graphs
from tests.support.graphs import normal
from tests.support.models import Net, classifier, tabular
from tests.support.reports import agreed_count
from trtguard.attest.keys import generate_key, load_public_key
from trtguard.attest.provenance import read_record
from trtguard.calib.channel_summary import ChannelSummary
from trtguard.calib.table import CalibrationTable, Preprocessing, open_table
from trtguard.calib.trt_cache import read_cache
from trtguard.core.config import Config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.evidence import WaiverRecord
from trtguard.model.options import InputOptions

FIXTURE = Path(__file__).parents[1] / "fixtures/table-v1"
BUILD = ("build", "model.onnx", "--table", "table", "--out", "out", "--key", "ci.key")
TRUST = ("--trust", "site.pub")


@pytest.fixture(scope="module")
def site(trtguard, tmp_path_factory):
    """Where the data lives."""
    folder = tmp_path_factory.mktemp("site")
    with contextlib.chdir(folder):
        np.save("rows.npy", np.random.default_rng(1).normal(size=(80, 4)).astype(np.float32))
        generate_key(Path("site"), None)
        options = "--calib rows.npy --out table --method max --key site.key --cache-version 8.6.1"
        run = trtguard("calibrate", tabular(), *options.split())
    assert run.code == 0, run.output
    return folder


@pytest.fixture
def copied(site, project):
    shutil.copytree(site / "table", "table")
    shutil.copy(site / "site.pub", ".")


def opened():
    return open_table(Path("table"), "table", [load_public_key("site.pub")])


def altered(**fields):
    return CalibrationTable("table", opened().record.model_copy(update=fields), "key")


def test_a_build_from_a_table_evens_out_the_channels_as_a_direct_one_does(trtguard, project):
    net, sizes = Net(), np.float32([1] * 15 + [2000])
    y = net.op("MatMul", net.input("input", ["n", 16]), net.normal(16, 16) / sizes[:, None])
    model = net.output(y, "y", ["n", 16]).save("model.onnx")
    np.save("rows.npy", normal(200, 16) * sizes)
    assert trtguard("calibrate", model, "--calib", "rows.npy", "--out", "table").code == 0
    options = "--table table --precision int8 --backend none --unsigned --out out"
    built = trtguard("build", model, *options.split())
    assert built.code == 0, built.output
    unseen = normal(64, 16, seed=2) * sizes
    exact, rounded = (graphs.run(path, unseen)[0] for path in (model, "out/model.int8.onnx"))
    assert 10 * np.log10(exact.var() / (rounded - exact).var()) > 30


@pytest.mark.parametrize("change", [{"note": "Jane Doe"}, {"std": [1.0]}, {"peak": [-1.0] * 4}])
def test_a_tables_channels_hold_their_figures_and_nothing_else(copied, change):
    fields = opened().record.channels["input"].model_dump()
    assert len(fields["mean"]) == 4
    with pytest.raises(ValidationError):
        ChannelSummary.model_validate(fields | change)


def test_a_table_builds_elsewhere_and_the_provenance_still_names_the_data(trtguard, site, copied):
    run = trtguard(*BUILD, *TRUST, "--method", "max")
    assert run.code == 0, run.output
    ours, theirs = (read_cache(Path(d, "calibration.cache").read_text()) for d in ("out", "table"))
    assert ours == theirs
    assert set(ours) == {"input", *(node.output[0] for node in onnx.load("model.onnx").graph.node)}
    assert Path("table/calibration.cache").read_text().startswith("TRT-8601-")
    assert ours["input"] == pytest.approx(np.abs(np.load(site / "rows.npy")).max())
    calibration = read_record(Path("out")).calibration
    assert calibration.table_key == load_public_key("site.pub").id
    assert (calibration.source, calibration.samples) == ("real", 80)
    assert sha256_file(site / "rows.npy") in {file.sha256 for file in calibration.table_files}
    # The model, the table's four, a generated set's two, and the two behind the table.
    assert agreed_count("out", run.out) == 9
    assert "2 of them where the table was made" in run.out


def test_one_changed_weight_makes_it_stale(trtguard, copied, leftovers):
    model = onnx.load("model.onnx")
    weights = model.graph.initializer[0]
    weights.raw_data = bytes([weights.raw_data[0] ^ 1]) + weights.raw_data[1:]
    onnx.save(model, "model.onnx")
    run = trtguard(*BUILD, *TRUST)
    assert (run.code, leftovers()) == (2, [])
    assert "stale" in run.err


def test_a_signer_must_be_trusted(trtguard, copied, leftovers):
    run = trtguard(*BUILD)
    assert (run.code, leftovers()) == (5, [])
    assert "--trust" in run.err


@pytest.mark.parametrize("name", ["calibration.cache", "table.json", "table.sigstore.json"])
@pytest.mark.parametrize("damage", [b" ", None])
def test_a_changed_or_missing_file_is_refused(copied, name, damage):
    path = Path("table", name)
    path.write_bytes(path.read_bytes() + damage) if damage else path.unlink()
    with pytest.raises((VerificationError, UsageError)):
        opened()


def test_an_unsigned_table_serves_only_an_unsigned_build(trtguard, project):
    classifier()
    np.save("calib.npy", np.random.default_rng(0).random((16, 3, 32, 32), np.float32))
    assert trtguard("calibrate", "model.onnx", "--calib", "calib.npy", "--out", "table").code == 0
    assert trtguard(*BUILD).code == 5
    run = trtguard(*BUILD[:-2], "--unsigned")
    assert run.code == 0, run.output


def test_the_table_s_preprocessing_is_used_and_another_is_refused(copied):
    table = altered(preprocessing=Preprocessing(preset="clip", inputs={"x": {"size": [8, 8]}}))
    options = table.applied_to(InputOptions.of(Config(inputs={"x": {"content": "document"}})))
    assert (options.preset, options.settings["x"].size) == ("clip", (8, 8))
    for other in (
        {"data": {"preprocess": "yolo"}},
        {"inputs": {"x": {"size": [9, 9]}}},
        {"inputs": {"x": {"colour": "bgr"}}},
    ):
        with pytest.raises(UsageError, match="stale"):
            table.applied_to(InputOptions.of(Config(**other)))


def test_an_expired_waiver_makes_it_stale(copied):
    record = opened().record
    waiver = WaiverRecord(kind="file", digest="0", rule=None, reason="x", expires=date(2020, 1, 1))
    table = altered(verdict=record.verdict.model_copy(update={"waivers": (waiver,)}))
    with pytest.raises(UsageError, match="expired"):
        table.require_made_from([(file.role, file.sha256) for file in record.files])


def test_settings_that_name_a_person_never_reach_a_table(trtguard, leftovers):
    Path("trtguard.toml").write_text(
        '[inputs.input.columns]\na = {}\nb = {}\nc = {}\n"marta.vogel@klinik-nord.de" = {}\n'
    )
    run = trtguard("calibrate", "model.onnx", "--calib", "calib.npy", "--out", "out")
    assert run.code in (1, 2) and leftovers() == []
    assert "marta" not in run.output


def test_format_version_1_opens_whole():
    table = open_table(FIXTURE / "table", "table", [load_public_key(FIXTURE / "site.pub")])
    cache = read_cache((FIXTURE / "table/calibration.cache").read_text())
    assert table.statistics.ranges("entropy") == pytest.approx(cache)
    assert table.record.samples == 16
    assert table.applied_to(InputOptions.of(Config())).preset == "imagenet"


def test_a_stored_table_with_channels_and_a_whole_cache_opens():
    folder = FIXTURE.with_name("table-channels-v1")
    table = open_table(folder / "table", "table", [load_public_key(folder / "site.pub")])
    assert table.record.cache == (folder / "table/calibration.cache").read_text()
    assert [len(each.peak) for each in table.record.channels.values()] == [4, 32, 32]
    scanned = json.loads(table.texts_to_scan(folder / "table")["table.json"])
    assert scanned["channels"] == dict.fromkeys(table.record.channels)  # Their names, no figure.


def test_the_build_measures_on_data_of_the_scale_that_the_table_saw(trtguard, project):
    scales = np.random.default_rng(2).normal([300, 0, -40, 900], [90, 200, 60, 150], (200, 4))
    np.save("calib.npy", scales.astype(np.float32))
    calibrate = "calibrate model.onnx --calib calib.npy --out table --key ci.key"
    assert trtguard(*calibrate.split()).code == 0
    run = trtguard(*BUILD, "--no-search")
    assert run.code == 0, run.output
    means = read_record(Path("out")).options["inputs"]["input"]["mean"]
    assert means == pytest.approx(scales.mean(axis=0), rel=1e-4)


def test_a_tensor_s_range_is_not_taken_for_personal_data_but_a_stray_file_is(trtguard, project):
    net = Net()
    names = ("latitude", "longitude", "account_number")
    joined = net.op("Concat", *(net.input(name, ["batch", 1]) for name in names), axis=1)
    onnx.save(net.output(net.gemm(joined, 3, 8), "output", ["batch", 8]).proto(), "model.onnx")
    calibrate = "calibrate model.onnx --synthetic --samples 32 --out table --key ci.key"
    assert trtguard(*calibrate.split()).code == 0
    Path("table/notes.txt").write_text("Ask marta.vogel@klinik-nord.de")
    run = trtguard(*BUILD)
    assert run.code == 1 and "1 finding in 1 of" in run.out, run.output


def test_the_summary_owns_up_to_an_allow_list_where_the_table_was_made(trtguard, project):
    Path("site.toml").write_text('[rules]\nallow = ["*@klinik-nord.de"]\n')
    calibrate = "calibrate model.onnx --calib calib.npy --out table --key ci.key --config site.toml"
    for run in (trtguard(*calibrate.split()), trtguard(*BUILD, "--precision", "int8")):
        assert "the allow list has 1 value" in run.out, run.output
