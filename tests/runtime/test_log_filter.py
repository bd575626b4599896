import dataclasses
import io
import json
import logging
import random
import re

import numpy as np
import pytest

from tests.support import accounts, logs, prompts
from trtguard.runtime import RedactingFilter
from trtguard.runtime.logs import messages
from trtguard.runtime.logs.interface import Style

EMAIL = "marta.vogel@example.org"
KEY = "a key that is long enough"
NAMED = accounts.USERS + accounts.ADDRESSES + accounts.OTHERS
MARKED = [*map(prompts.logged, [*NAMED, *prompts.RECORDS.values()])]


class Service:
    def __init__(self, layout="%(message)s", **options):
        self._stream, self.records = io.StringIO(), []
        handler = logging.StreamHandler(self._stream)
        handler.setFormatter(logging.Formatter(layout))
        handler.addFilter(RedactingFilter(**options))
        handler.addFilter(lambda record: self.records.append(record) or True)
        self.log = logging.Logger("service")
        self.log.addHandler(handler)

    def said(self, *arguments, **options):
        self._stream.seek(0)
        self._stream.truncate()
        self.log.error(*arguments, **options)
        return self._stream.getvalue().removesuffix("\n")


class Unprintable(np.ndarray):
    def __repr__(self):
        raise AssertionError("formatted")

    __str__ = __repr__


FRAME = np.linspace(0, 1, 49152).reshape(128, 128, 3).view(Unprintable)
FIGURES = "[tensor count=49152 min=0 max=1 mean=0.5 std=0.2887]"


@pytest.mark.parametrize(("label", "value"), logs.IDENTIFIERS)
def test_an_identifier_goes_from_message_and_arguments(label, value):
    service = Service()
    assert service.said(f"{label}{value}; ok") == f"{label}[REDACTED]; ok"
    assert service.said(f"{label}%s; ok", value) == f"{label}[REDACTED]; ok"


@pytest.mark.parametrize("line", NAMED)
def test_a_user_or_an_address_goes_in_every_spelling(line):
    assert Service().said(prompts.logged(line)) == re.sub("«.*?»", "[REDACTED]", line)


@pytest.mark.parametrize("record", prompts.RECORDS.values(), ids=prompts.RECORDS)
def test_a_prompt_goes_whole(record):
    assert Service().said(prompts.logged(record)) == prompts.redacted(record)


def test_a_prompt_goes_from_arguments_of_any_kind():
    service = Service()
    said = service.said("prompt: %r, prompt_token_ids: %s, n: %d", "my knee", [*range(99)], 1)
    assert said == "prompt: '[REDACTED]', prompt_token_ids: [REDACTED], n: 1"
    assert service.said("Prompt: %s", "my knee\nINFO hurts") == "Prompt: [REDACTED]\n[REDACTED]"


def test_a_prompt_goes_from_extras_and_other_texts_stay():
    service = Service()
    chat = [{"content": 'my "knee"', "role": "user"}]
    service.said("done", extra={"prompt": '{"knee"', "chat": chat, "page": {"content": "index"}})
    record = service.records[0]
    assert (record.prompt, record.page) == ("[REDACTED]", {"content": "index"})
    assert record.chat == [{"content": "[REDACTED]", "role": "user"}]


def test_a_pseudonym_is_the_same_in_the_filter_and_the_command(trtguard):
    line = f"user=mvogel from 85.14.2.117 wrote to {EMAIL}"
    env = {"TRTGUARD_PSEUDONYM_KEY": KEY}
    command = trtguard("redact-logs", "--pseudonyms", input=line, env=env).out
    assert command.count("pseudonym-") == 3
    assert Service(key=KEY, pseudonyms=True).said(line) == command


def test_clean_records_are_left_as_they_are():
    service = Service()
    for line in (logs.HARMLESS + prompts.COUNTS + accounts.NOBODY) * 2:
        assert service.said("%s", line) == line
        assert service.records[-1].args == (line,)


def test_what_the_filter_writes_passes_scan_logs(trtguard, tmp_path):
    service = Service("%(asctime)s %(levelname)s %(message)s")
    (tmp_path / "service.log").write_text("\n".join(map(service.said, logs.DIRTY + MARKED)))
    assert trtguard("scan-logs", "service.log").code == 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("input %s", FRAME), f"input {FIGURES}"),
        (("%d: %r", 7, FRAME), f"7: {FIGURES}"),
        (("input %(x)s", {"x": FRAME}), f"input {FIGURES}"),
        (("feeds %s %d", {"x": [FRAME], "n": 1}, 2), f"feeds {{'x': {FIGURES}, 'n': 1}} 2"),
        ((FRAME,), FIGURES),
        (("input %s", FRAME.tolist()), f"input {FIGURES}"),
        (("body %s", logs.RAW), "body [tensor bytes=600]"),
        (("latencies %s", [1.5] * 20), f"latencies {[1.5] * 20}"),
        (("shape %s", FRAME.shape), "shape (128, 128, 3)"),
    ],
    ids=lambda value: "",
)
def test_large_arrays_are_described_and_never_formatted(arguments, expected):
    assert Service().said(*arguments) == expected


def test_a_tensor_that_stays_on_its_gpu_is_only_counted():
    class OnGpu:
        shape = (1, 3, 224, 224)

        def __array__(self, *_, **__):
            raise TypeError("copy it to the host first")

    assert Service().said("input %s", OnGpu()) == "input [tensor count=150528]"


def test_an_embedding_has_one_hash_in_the_filter_and_the_command(trtguard):
    line = f"embedding: {logs.VECTOR.tolist()}"
    command = trtguard("redact-logs", input=line, env={"TRTGUARD_PSEUDONYM_KEY": KEY}).out
    assert Service(key=KEY).said("embedding: %s", logs.VECTOR) == command
    assert Service().said("embedding: %s", logs.VECTOR) != command


def test_boxes_are_relative_to_the_frame_size():
    service = Service(frame_size=(640, 480))
    assert service.said("box %s", np.array([120, 80, 200, 180])) == "box [0.19, 0.17, 0.31, 0.38]"
    assert service.said("boxes %s", np.tile([64, 48, 640, 480], (5, 1))).count("0.10, 0.10") == 5


def test_extras_are_redacted_and_the_callers_objects_are_not_changed():
    @dataclasses.dataclass
    class User:
        mail: str

    request = {"to": [EMAIL], "image": FRAME, "n": 3, "face_box": [120, 80, 200, 180]}
    extra = {"request": request, "phone": 4155552671, "user": User(EMAIL), "ms": 2.5}
    extra |= {"patient_name": "marta vogel", "box": {"x": 120, "y": 80, "w": 200, "h": 180}}
    service = Service()
    service.said("done", extra=extra)
    record = service.records[0]
    assert record.request == {
        "to": ["[REDACTED]"],
        "image": FIGURES,
        "n": 3,
        "face_box": "[REDACTED]",
    }
    assert (record.phone, record.patient_name, record.ms) == ("[REDACTED]", "[REDACTED]", 2.5)
    assert EMAIL not in str(record.user) and "120" not in str(record.box)
    assert request["to"] == [EMAIL] and request["image"] is FRAME


def test_a_structured_message_stays_a_mapping():
    service = Service()
    service.said({"event": "sent", "to": EMAIL})
    assert service.records[0].msg == {"event": "sent", "to": "[REDACTED]"}


def test_arguments_stay_apart_for_formatters_that_unpack_them():
    service = Service()
    service.said('%s - "%s %s" %d', "85.214.132.117:5120", "GET", "/v1", 200)
    assert service.records[0].args == ("[REDACTED]:5120", "GET", "/v1", 200)


def test_exceptions_their_causes_and_stacks_are_redacted():
    service = Service()
    try:
        raise RuntimeError(f"bad input {logs.PICTURE}") from KeyError(EMAIL)
    except RuntimeError:
        said = service.said("failed", exc_info=True, stack_info=True)
    assert "KeyError: '[REDACTED]'" in said and "RuntimeError: bad input [tensor count=192" in said
    assert "Stack (most recent call last)" in said
    assert service.records[0].exc_info is None


def test_a_record_that_cannot_be_redacted_is_withheld(capsys):
    class Broken:
        def __str__(self):
            raise OSError(EMAIL)

    service = Service("%(message)s %(to)s")
    withheld = "[record withheld: {} while redacting it] [REDACTED]"
    assert service.said(f"{EMAIL} %s", Broken(), extra={"to": EMAIL}) == withheld.format("OSError")
    assert service.said("%d", EMAIL, extra={"to": EMAIL}) == withheld.format("TypeError")
    assert service.said("next", extra={"to": "all"}) == "next all"
    assert capsys.readouterr().err == ""


def test_a_container_that_holds_itself_does_not_hang():
    loop = [EMAIL]
    loop += [loop] * 9
    service = Service("%(message)s %(loop)s")
    assert EMAIL not in service.said("%s", loop, extra={"loop": loop})


@pytest.mark.parametrize("seed", range(10))
def test_remembering_outlines_changes_no_result(seed, monkeypatch):
    chance = random.Random(seed)
    lines = [line for line in logs.DIRTY + logs.HARMLESS + MARKED if len(line) < 300]
    # Each message follows one of the same outline, with other digits.
    other = str.maketrans("0123456789", "".join(chance.choices("0123456789", k=10)))
    lines = [spelling for line in lines for spelling in (line.translate(other), line)]
    remembered = list(map(messages.MessageRedactor(Style(b"")).redact, lines))
    monkeypatch.setattr(messages, "_LONGEST_OUTLINE", 0)
    assert list(map(messages.MessageRedactor(Style(b"")).redact, lines)) == remembered


@pytest.mark.parametrize("seed", range(40))
def test_json_messages_stay_json_and_a_second_filter_changes_nothing(seed):
    service, line = Service(), logs.json_line(random.Random(seed))
    once = service.said(line)
    assert json.loads(once).keys() == json.loads(line).keys()
    assert service.said(once) == once


@pytest.mark.parametrize(
    "options", [{"key": "short"}, {"frame_size": (0, 480)}, {"pseudonyms": True}]
)
def test_wrong_settings_are_refused_at_once(options):
    with pytest.raises(ValueError):
        RedactingFilter(**options)
