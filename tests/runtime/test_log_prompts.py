import json
import random
import tracemalloc

import pytest

from tests.support import prompts
from trtguard.runtime.logs.contents import ContentFilter
from trtguard.runtime.logs.interface import Style

NEXT = "INFO 03-14 09:26:54 [engine.py:275] Added request cmpl-7f.\n"
each_record = pytest.mark.parametrize("record", prompts.RECORDS.values(), ids=prompts.RECORDS)


def redact(text, size=1 << 20):
    contents = ContentFilter(Style(b""))
    parts = [contents.feed(text[start : start + size]) for start in range(0, len(text), size)]
    return "".join(parts) + contents.close()


@each_record
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_whole_field_goes_and_nothing_else(record, line_end):
    log = f"{NEXT}{record}\n{NEXT}".replace("\n", line_end)
    expected = prompts.redacted(log)
    assert redact(prompts.logged(log)) == redact(prompts.logged(log), 7) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize("line", prompts.COUNTS)
def test_counts_and_other_uses_of_the_words_stay(line):
    assert redact(line) == line


@each_record
@pytest.mark.parametrize("levels", [1, 2])
def test_a_record_inside_json_loses_the_field_and_stays_json(record, levels):
    text = prompts.logged(record)
    for _ in range(levels):
        text = json.dumps({"msg": text, "n": 1})
    done = redact(text)
    assert "knee" not in done and "17905" not in done and redact(done) == done
    for _ in range(levels):
        outer = json.loads(done)
        assert outer["n"] == 1
        done = outer["msg"]


@each_record
def test_dockers_records_stay_and_the_field_goes_from_each(record):
    log = prompts.in_docker(f"{prompts.logged(record)}\n{NEXT}")
    lines = [json.loads(line)["log"] for line in redact(log).splitlines()]
    assert "".join(lines) == f"{prompts.redacted(record)}\n{NEXT}"


def test_a_field_is_followed_through_the_pieces_of_a_line_that_a_runtime_cut():
    line = prompts.logged(prompts.RECORDS["vLLM 0.4"]).replace("knee", "knee " * 90)
    pieces = [line[start : start + 200] for start in range(0, len(line), 200)]
    kubernetes = "".join(f"2025-03-14T09:26:53.5891Z stdout P {piece}\n" for piece in pieces)
    for log in (prompts.in_docker(line + "\n", 200), kubernetes):
        done = redact(log)
        assert "knee" not in done and "SamplingParams" in done
        assert done.count("\n") == log.count("\n")


def test_a_message_of_several_lines_is_followed_behind_the_journals_prefix():
    lines = f"{prompts.RECORDS['TGI']}\n{NEXT}".splitlines(keepends=True)
    log = "".join(f"Mar 14 09:26:53 gpu7 tgi[812]: {line}" for line in lines)
    assert redact(prompts.logged(log)) == prompts.redacted(log)


@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"indent": 1, "sort_keys": True}])
def test_any_text_goes_from_a_json_body_and_the_rest_stays(options):
    chance = random.Random(0)
    for _ in range(100):
        text = "".join(chance.choices(["knee", *"\"'\\[]{},: \n\t膝", '", "a": "', "\\n"], k=12))
        body = {
            "messages": [{"role": "user", "content": [{"type": "text", "text": text}]}],
            "choices": [{"message": {"role": "assistant", "content": "knee" + text}}],
            "prompt": text + "knee",
            "usage": {"prompt_tokens": 12},
        }
        assert json.loads(redact(json.dumps(body, **options))) == body | {
            "messages": "[REDACTED]",
            "choices": [{"message": {"role": "assistant", "content": "[REDACTED]"}}],
            "prompt": "[REDACTED]",
        }
        assert "knee" not in redact(repr(body))


def test_a_field_that_never_closes_does_not_take_the_rest_of_a_log_of_unknown_format():
    assert redact("<7> prompt: 'my kn\n<7> ready\n") == "<7> prompt: '[REDACTED]\n<7> ready\n"
    assert redact("prompt: 'my kn\n" + "ready\n" * 200).endswith("\n" + "ready\n" * 150)


def test_a_prompt_of_megabytes_goes_in_constant_memory():
    contents = ContentFilter(Style(b""))
    written = contents.feed("prompt: '")
    tracemalloc.start()
    for _ in range(20):
        written += contents.feed("my knee hurts " * 10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert written + contents.feed("', n=1") + contents.close() == "prompt: '[REDACTED]', n=1"
    assert peak < 2_000_000
