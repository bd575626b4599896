import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import models
from tests.support.data import tokenizer
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.synth import sets
from trtguard.synth.generators import table
from trtguard.synth.recipe import parse_recipe

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "calibration_synthetic"
PEOPLE = """
[inputs.input.columns]
name = { faker = "name", buckets = 64 }
email = { faker = "email", buckets = 64 }
age = { range = [18, 90], integer = true }
gender = { categories = ["female", "male"] }
phone = { faker = "phone_number", feed = false }
latitude = { faker = "latitude", feed = false }
"""
ROWS = Path("set/input/000000.csv")
RECORD = "Marta Vogel,marta.vogel@klinikum-nord.de,54,female,,\n"


def digests(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256_file(path) for path in files}


def recipe_of(folder):
    return parse_recipe(Path(folder, RECIPE_FILE).read_bytes(), RECIPE_FILE)


def unproven(folder, *keys):
    files, keys = digests(folder), [key.read_text() for key in keys]
    return (
        files.keys()
        - sets.proven_files(recipe_of(folder), Path(folder), files, trusted_keys=keys).files
    )


@pytest.fixture
def synth(trtguard):
    Path("trtguard.toml").write_text(PEOPLE)

    def run(*flags, out="set"):
        run = trtguard("synth", models.tabular(), "--out", out, "--samples", 20, *flags)
        assert run.code == 0, run.output

    return run


@pytest.fixture
def upgrade(monkeypatch):
    """From this call on, Faker is a release that makes other names."""

    def run():
        make, release = table.make, sets._release
        monkeypatch.setattr(table, "make", lambda *given: make(*given).replace(b"a", b"o", 9))
        monkeypatch.setattr(sets, "_release", lambda n: "999.0" if n == "faker" else release(n))

    return run


def test_the_same_seed_gives_the_same_bytes(synth):
    synth(out="a"), synth(out="b"), synth("--seed", 1, out="c")
    assert digests("a") == digests("b")
    assert not set(digests("a").values()) & set(digests("c").values())


def test_fake_people_pass_the_gate_only_beside_their_recipe(synth, trtguard):
    synth("--seed", 2**32 - 1)
    assert trtguard("scan-calib", "set").code == 0
    assert trtguard("scan-calib", ROWS).code == 0
    assert trtguard("scan-calib", shutil.copy(ROWS, "alone.csv")).code == 1


@pytest.mark.parametrize("file", [ROWS, ROWS.with_name("000001.csv")])
def test_a_real_record_in_a_set_fails(synth, trtguard, file):
    synth()
    with file.open("a") as rows:
        rows.write(RECORD)
    run = trtguard("scan-calib", "set", "--format", "json")
    assert (run.code, {f["file"] for f in json.loads(run.out)["findings"]}) == (1, {str(file)})


def test_a_recipe_cannot_launder_real_values(synth, trtguard):
    Path("trtguard.toml").write_text(PEOPLE.replace('"male"', '"marta.vogel@klinikum-nord.de"'))
    synth()
    run = trtguard("scan-calib", ROWS.with_suffix(".jsonl"))
    assert run.code == 1 and RECIPE_FILE in run.out


def test_another_faker_names_the_command_that_renews_a_set(synth, upgrade, trtguard):
    synth()
    Path("set/notes.txt").write_text("mine")
    upgrade()
    hint = sets.proven_files(recipe_of("set"), Path("set"), digests("set")).hint
    assert "(this is 999.0)" in hint and "trtguard synth --renew" in hint
    assert trtguard("synth", "--renew", "set").code == 0
    assert unproven("set") == {"notes.txt"}
    assert recipe_of("set").libraries["faker"] == "999.0"


def test_a_trusted_signature_outlasts_faker(synth, upgrade, trtguard):
    trtguard("keygen", "ours"), trtguard("keygen", "other")
    synth("--key", "ours.key")
    assert not unproven("set")
    upgrade()
    assert not unproven("set", Path("ours.pub"))
    assert unproven("set", Path("other.pub")) == {"input/000000.csv", SIGNATURE_FILE}
    ROWS.write_text(RECORD)
    assert unproven("set", Path("ours.pub")) == {"input/000000.csv"}


def test_a_changed_signature_is_scanned_like_any_file(synth, trtguard):
    trtguard("keygen", "ours")
    synth("--key", "ours.key")
    file = Path("set", SIGNATURE_FILE)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"note": RECORD}))
    assert unproven("set", Path("ours.pub")) == {SIGNATURE_FILE}


def test_synth_leaves_a_folder_with_files_alone(trtguard):
    Path("set").mkdir()
    Path("set/mine.txt").touch()
    assert trtguard("synth", models.tabular(), "--out", "set").code == 2
    assert list(digests("set")) == ["mine.txt"]


@pytest.mark.parametrize(
    "flags", [[], ["--samples", 0], ["--preprocess", "imagnet"], ["--key", "no"]]
)
def test_a_refused_synth_writes_nothing(trtguard, flags):
    run = trtguard("synth", models.classifier(), "--out", "set", *flags)
    assert (run.code, [path.name for path in Path().iterdir()]) == (2, ["model.onnx"])


@pytest.mark.parametrize("make", [models.classifier, models.encoder])
def test_a_set_tells_calibrate_how_to_read_it(trtguard, make):
    flags = ["--tokenizer", tokenizer("words.json")]
    trtguard("synth", make(), "--out", "set", "--samples", 4, "--preprocess", "clip", *flags)
    run = trtguard("calibrate", "model.onnx", "--calib", "set", "--out", "table", *flags)
    assert run.code == 0 and "4 synthetic" in run.out, run.output


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "Upgrade"), ({"Marta Vogel": 1}, "damaged"), ({"samples": 10**9}, "samples")],
)
def test_a_bad_recipe_is_refused_without_being_quoted(change, message):
    fields = json.loads((SHIPPED / "images" / RECIPE_FILE).read_bytes()) | change
    with pytest.raises(UsageError, match=message) as error:
        parse_recipe(json.dumps(fields).encode(), RECIPE_FILE)
    assert "Marta" not in str(error.value)


def test_a_recipe_that_is_not_json_is_refused_with_the_line():
    with pytest.raises(UsageError, match="not valid JSON on line 2"):
        parse_recipe(b"{\n// made on Monday\n}", RECIPE_FILE)


@pytest.mark.parametrize("name", ["images", "text", "table"])
def test_the_shipped_sets_are_what_their_recipes_make(name):
    sets.generate(recipe_of(SHIPPED / name), Path("again"))
    assert digests("again") == digests(SHIPPED / name)


def test_the_shipped_sets_pass_the_gate(trtguard):
    run = trtguard("scan-calib", SHIPPED)
    assert run.code == 0, run.output


def test_a_version_1_set_of_every_kind_comes_out_the_same_without_simd():
    """A failure here means that a generator changed: raise GENERATORS, and renew the sets."""
    fixture = ROOT / "tests/fixtures/recipe-v1"
    shutil.copytree(fixture, "set")
    plain = {
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
        "OPENCV_CPU_DISABLE": "AVX2,AVX512-SKX,FMA3",
        "OPENCV_IPP": "disabled",
        "PYTHONHASHSEED": "7",
    }
    command = [sys.executable, "-m", "trtguard", "synth", "--renew", "set"]
    subprocess.run(command, env=os.environ | plain, check=True, capture_output=True)
    made, kept = digests("set"), digests(fixture)
    assert {name for name in made if made[name] != kept.get(name)} <= {RECIPE_FILE}
    assert not unproven(fixture)
