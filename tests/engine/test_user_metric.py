import hashlib
import json
from pathlib import Path

import pytest

from tests.support import models
from tests.support.graphs import normal
from tests.support.heads import measured, prepared
from trtguard.core.errors import UsageError
from trtguard.engine.accuracy.user_metric import check_metric_file

AGREEMENT = """
import os

MINIMUMS = {"same_sign": {"int8": 0.5, "fp16": 0.95}}

def same_sign(expected, actual):
    print("chatter")
    os.write(1, b"chatter")
    return ((expected["logits"] > 0) == (actual["logits"] > 0)).mean()
"""


def written(text):
    Path("mine.py").write_text(text)
    return Path("mine.py")


def returning(expression):
    return written(f'MINIMUMS = {{"m": 1}}\ndef m(expected, actual):\n    return {expression}\n')


def test_a_user_s_metric_is_gated_for_graphs_and_engines_and_prints_nothing(capfd):
    def flipped(results):
        return {"logits": results["logits"] * [1, 1, -1]}

    with prepared(models.tabular(), normal(100, 4), written(AGREEMENT)) as pair:
        sound = measured(*pair).metrics[0]
        engine = measured(*pair, change=flipped, is_engine=True).metrics[0]
        int8 = measured(*pair, change=flipped, precision="int8").metrics[0]
    assert (sound.name, sound.output, sound.value, sound.custom) == (
        "same_sign",
        "mine.py",
        1,
        True,
    )
    assert engine.value == pytest.approx(2 / 3) and not engine.passed and int8.passed
    assert "chatter" not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ('{}["secret"]', "m.. raised KeyError at line 3"),
        ('exit("secret")', "raised SystemExit"),
        ('float("nan")', "one finite number"),
        ('"secret"', "one finite number"),
        ("None", "one finite number"),
        ('actual["logits"]', "one finite number"),
    ],
)
def test_a_metric_that_goes_wrong_is_an_error_that_quotes_nothing(expression, words):
    with (
        prepared(models.tabular(), normal(8, 4), returning(expression)) as pair,
        pytest.raises(UsageError, match=words) as caught,
    ):
        measured(*pair)
    assert "mine.py" in str(caught.value) and "secret" not in str(caught.value)


def test_a_graph_that_overflows_fails_without_blaming_the_metric():
    file = returning('1 + 0 * actual["logits"].sum()')
    with prepared(models.tabular(), normal(8, 4), file) as pair:
        assert not measured(*pair, change=lambda r: {"logits": r["logits"] * float("nan")}).passed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def m(:", "not valid Python at line 1"),
        ("def m(a, b): ...", "no MINIMUMS"),
        ("MINIMUMS = dict(m=1)\ndef m(a, b): ...", "no MINIMUMS"),
        ('MINIMUMS = {"m": 1}', "no function of two arguments"),
        ('MINIMUMS = {"m": 1}\ndef m(a): ...', "no function of two arguments"),
        ('MINIMUMS = {"m": {"int8": 1}}\ndef m(a, b): ...', "no finite minimum"),
        ('MINIMUMS = {"m": 1e999}\ndef m(a, b): ...', "no finite minimum"),
        ('MINIMUMS = {"snr_db": 1}\ndef snr_db(a, b): ...', "built-in"),
    ],
)
def test_a_file_of_the_wrong_form_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        check_metric_file(written(text), "mine.py")


def test_checking_the_form_runs_nothing():
    check_metric_file(written(f'open("ran", "w")\n{AGREEMENT}'), "mine.py")
    assert not Path("ran").exists()


def test_a_build_signs_the_metric_s_digest_and_what_it_did_not_check(trtguard):
    net = models.Net()
    y = net.gemm(net.input("input", ["n", 4]), 4, 3)
    net.output(net.op("Tanh", y), "extra", ["n", 3]).output(y, "logits", ["n", 3]).save("m.onnx")
    Path("trtguard.toml").write_text('[accuracy.outputs]\nextra = "ignore"\n')
    digest = hashlib.sha256(written(AGREEMENT).read_bytes()).hexdigest()
    assert trtguard("keygen", "builder").code == 0
    built = trtguard(
        *("build", "m.onnx", "--synthetic", "--precision", "fp16", "--metric", "mine.py"),
        *("--gpu", "sm89", "--check-environment", "off", "--key", "builder.key", "--out", "out"),
    )
    assert built.code == 0, built.output
    assert "FP16      same_sign 1, clear top-1" in built.output and "chatter" not in built.output
    assert 'NOT CHECKED "extra"' in built.output
    (measurement,) = json.loads(Path("out/accuracy.json").read_text())["measurements"]
    assert [entry["output"] for entry in measurement["not_checked"]] == ["extra"]
    page = Path("out/report.html").read_text()
    assert (
        "Not checked:" in page
        and digest in page
        and digest in Path("out/sbom.cdx.json").read_text()
    )

    def verify(*flags):
        return trtguard("verify", "out", "--key", "builder.pub", *flags)

    assert (plain := verify()).code == 0 and 'NOT CHECKED: "extra"' in plain.output
    for flags in (["--all-outputs-checked"], ["--min-accuracy", "same_sign=0.5"]):
        assert (refused := verify(*flags)).code != 0 and "extra was not checked" in refused.output
