import json
import random
import re
import tracemalloc

import numpy as np
import pytest

from tests.support import logs
from trtguard.runtime.logs import scanner
from trtguard.runtime.logs.interface import IMAGE_PATH, Style, found_in
from trtguard.runtime.logs.paths import image_paths
from trtguard.runtime.logs.redactor import Redactor
from trtguard.runtime.logs.values import Values

KEY = b"k" * 16


def paths(text):
    return [found_in(text, IMAGE_PATH, *path) for path in image_paths(text)]


def redact(text, *, size=None, pauses=False, frame=None, key=KEY):
    redactor = Redactor(Style(key, frame), paths)
    size = size or len(text)
    parts = [
        redactor.feed(text[start : start + size]) + (redactor.pause() if pauses else "")
        for start in range(0, len(text), size)
    ]
    return "".join(parts) + redactor.close()


def rules_in(text):
    reader = scanner.DumpScanner(Style(KEY))
    return [
        piece.rule for piece in reader.feed(text) + reader.close() if not isinstance(piece, str)
    ]


def cases(rule, table):
    return [pytest.param(rule, text, id=f"{rule} {name}") for name, text in table.items()]


@pytest.mark.parametrize(
    ("rule", "text"),
    cases("TENSOR_DUMP", logs.TENSORS)
    + cases("EMBEDDING_DUMP", logs.EMBEDDINGS)
    + cases("BOX_COORDINATES", logs.BOXES),
)
def test_a_dump_is_found_once_and_its_neighbours_stay(rule, text):
    log = f"INFO first\n{text}\nINFO last\n"
    assert rules_in(log) == [rule]
    done = redact(log)
    assert done.startswith("INFO first\n") and done.endswith("\nINFO last\n")
    assert len(re.findall(r"\d\.\d", done)) <= 5
    assert rules_in(done) == []


@pytest.mark.parametrize("line", logs.HARMLESS)
def test_shapes_versions_latencies_and_summaries_stay(line):
    log = f"{line}\n" * 3 + f"{logs.LOGCAT}{line}\n" * 20
    assert redact(log) == log


@pytest.mark.parametrize("path", logs.PATHS)
def test_a_picture_path_goes_whole(path):
    assert redact(f"read {path} twice") == "read [REDACTED] twice"
    assert redact(json.dumps({"file": path})) == '{"file": "[REDACTED]"}'


def test_words_next_to_a_path_stay():
    assert redact("读取图片/data/一.png失败") == "读取图片[REDACTED]失败"
    assert redact("copied /data/out to face.jpg") == "copied /data/out to [REDACTED]"


def test_a_tensor_becomes_its_figures():
    values = logs.PICTURE.astype(float)
    assert redact(f"x {values.tolist()} y") == (
        f"x [tensor count=192 min={values.min():.4g} max={values.max():.4g} "
        f"mean={values.mean():.4g} std={values.std():.4g}] y"
    )


def test_a_few_values_are_not_given_away_by_their_figures():
    assert redact("input: [0.12, 0.34, 0.56, ...]") == "input: [tensor shown=3]"


@pytest.mark.parametrize("spelling", ["{:.6f}", "{:.3e}", "{!r}", "{:+.0f}", "{:.0f}."])
def test_the_quick_parser_reads_what_python_reads(spelling):
    words = [spelling.format(v) for v in np.random.default_rng(0).normal(0, 50, 20_000).tolist()]
    values = Values(keep=True)
    values.add_text(", ".join(words))
    values.flush()
    np.testing.assert_allclose(values.kept(), [float(word) for word in words], rtol=1e-6)


def test_an_embedding_becomes_a_hash_of_its_values_under_the_key():
    line = f"embedding: {logs.VECTOR.tolist()}"
    assert redact(line) == redact(line.replace(", ", ",")) != redact(line, key=b"other")
    assert redact(line) != redact(f"embedding: {(-logs.VECTOR).tolist()}")


@pytest.mark.parametrize(
    ("text", "frame", "box"),
    [
        ("", (640, 480), "[0.19, 0.17, 0.31, 0.38]"),
        ("camera opened at 640x480\n", None, "[0.19, 0.17, 0.31, 0.38]"),
        ("frame_size=(640, 480) ", None, "[0.19, 0.17, 0.31, 0.38]"),
        ("", None, "[REDACTED]"),
        ("", (64, 48), "[REDACTED]"),
    ],
)
def test_a_box_is_relative_when_the_frame_is_known(text, frame, box):
    assert redact(text + logs.BOXES["list"], frame=frame) == f"{text}face_box: {box}"


def test_a_frame_of_200_kb_comes_out_under_200_bytes():
    frame = np.random.default_rng(0).random((128, 128, 3)).round(2)
    for text in (str(frame.tolist()), np.array2string(frame, threshold=frame.size)):
        assert len(text) > 200_000
        done = redact(f"{logs.LOGCAT}Input tensor data: {text}\n")
        assert "count=49152" in done and len(done) <= 200


def test_the_timestamps_of_a_split_dump_stay():
    rows = str(logs.PICTURE[0, 0]).split("\n")
    done = redact("".join(f"09:26:{n:02}.100 D Net: {row}\n" for n, row in enumerate(rows)))
    assert re.findall(r"09:26:(\d\d)", done) == [f"{n:02}" for n in range(len(rows))]
    assert len(re.findall(r"\b0\.\d{3}", done)) <= 4


@pytest.mark.parametrize("label", ["input ", ""])
def test_a_dump_is_followed_through_dockers_records(label):
    lines = f"{label}{logs.PICTURE.reshape(8, 8, 3)}\nready\n".splitlines(keepends=True)
    log = "".join(json.dumps({"log": line, "stream": "stdout"}) + "\n" for line in lines)
    done = redact(log)
    records = [json.loads(line) for line in done.splitlines()]
    assert len(records) == len(lines) and records[-1]["log"] == "ready\n"
    assert len(re.findall(r"0\.\d{7}", done)) < (3 if label else 16)
    assert redact(done) == done


def test_a_string_after_the_numbers_of_an_indented_array_stays_a_string():
    done = redact(json.dumps({"input": [0.1, 0.2, 0.3, "] 4"]}, indent=1))
    assert json.loads(done) == {"input": ["[tensor count=3]", "] 4"]}


def test_a_shape_in_front_of_its_values_stays():
    assert redact(f"shape [1, 20] {[0.5] * 20}").startswith("shape [1, 20] [tensor count=20 ")


def test_frames_that_the_logger_cut_off_are_a_dump_each():
    assert rules_in(f"{logs.LOGCAT}{logs.TENSORS['unclosed']}\n" * 3) == ["TENSOR_DUMP"] * 3


def test_a_dump_goes_on_after_another_threads_line():
    first, *rest = str(logs.PICTURE[0, 0].round(2).tolist()).replace("], ", "],\n").split("\n")
    done = redact("\n".join([f"x = {first}", *rest[:2], "INFO other thread", *rest[2:], ""]))
    assert "\nINFO other thread\n" in done
    assert not re.search(r"0\.\d+, 0\.\d", done)


@pytest.mark.parametrize("seed", range(25))
def test_the_output_does_not_depend_on_how_the_input_is_cut(seed):
    chance = random.Random(seed)
    log = logs.text_log(chance)[0] + logs.json_line(chance)
    assert redact(log, size=chance.choice([7, 100, 4096])) == redact(log)


@pytest.mark.parametrize("seed", range(25))
def test_pauses_let_no_dump_through(seed):
    chance = random.Random(seed)
    log, harmless = logs.text_log(chance)
    done = redact(log, size=chance.choice([50, 500]), pauses=True)
    assert rules_in(done) == []
    assert all(line in done for line in harmless)


@pytest.mark.parametrize("seed", range(25))
def test_the_screen_hides_nothing_from_the_rules(seed, monkeypatch):
    chance = random.Random(seed)
    log = logs.text_log(chance, 30)[0] + "".join(logs.json_line(chance) for _ in range(10))
    screened = redact(log)
    monkeypatch.setattr(scanner.Screen, "next_suspect", lambda self, start: (start, self._stop))
    assert redact(log) == screened


@pytest.mark.parametrize("unit", ["0.125, ", "QUJDRB+/", "0a1b2c3d", "plain words "])
def test_a_long_unclosed_line_takes_constant_memory(unit):
    redactor = Redactor(Style(KEY), paths)
    block = unit * (100_000 // len(unit))
    written = len(redactor.feed("tensor: ["))
    tracemalloc.start()
    written += sum(len(redactor.feed(block)) for _ in range(80))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    written += len(redactor.close())
    assert peak < 5_000_000
    assert written == 9 + 80 * len(block) if unit == "plain words " else written < 200


def test_a_path_is_found_wherever_a_long_line_is_cut():
    log = "".join(f"read /data/photos/{n}.jpg and " for n in range(12_000))
    assert redact(log, size=50_001) == "read [REDACTED] and " * 12_000
