import inspect
import subprocess
import sys

import numpy as np
import pytest

from trtguard import runtime
from trtguard.runtime import grade, top_k, zeroed_buffer

PUBLIC = {
    "AuditLog": "path request_types key",
    "AuditLog.expire": "self days",
    "AuditLog.forget": "self user",
    "AuditLog.pseudonym": "self user",
    "AuditLog.record": "self user request latency_ms status",
    "ExpiringCache": "ttl max_entries",
    "ExpiringCache.clear": "self",
    "ExpiringCache.forget": "self user",
    "ExpiringCache.get": "self user key",
    "ExpiringCache.put": "self user key value",
    "RedactingFilter": "key frame_size pseudonyms",
    "RedactingFilter.filter": "self record",
    "grade": "probabilities medium high",
    "sweep": "folder ttl pattern",
    "top_k": "scores k",
    "zeroed_buffer": "shape dtype",
}


def test_the_public_names_and_their_parameters_do_not_change():
    found = {name: getattr(runtime, name) for name in runtime.__all__}
    for name, thing in list(found.items()):
        found |= {f"{name}.{key}": value for key, value in vars(thing).items() if key[0] != "_"}
    assert {n: " ".join(inspect.signature(f).parameters) for n, f in found.items()} == PUBLIC


def test_it_imports_only_the_standard_library_numpy_and_itself():
    program = (
        "import sys; before = set(sys.modules); from trtguard.runtime import *;"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    others = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    allowed = ("numpy", "trtguard.runtime", *["regex"] * (sys.version_info < (3, 11)))
    assert {name for name in others if not name.startswith(allowed)} == {"trtguard"}


def test_top_k_gives_the_best_first_and_nan_last():
    scores, indices = top_k([[0.1, np.nan, 0.7, 0.7], [0.4, 0.3, 0.2, 0.9]], 2)
    assert (scores.tolist(), indices.tolist()) == ([[0.7, 0.7], [0.9, 0.4]], [[2, 3], [3, 0]])
    assert top_k(np.array([0, 200, 9], np.uint8))[1].tolist() == [1]
    with pytest.raises(ValueError, match="k must be"):
        top_k([0.1, 0.9], 3)


def test_grades_change_at_their_thresholds():
    assert grade([[0.49, 0.5], [0.79, 0.8]]) == [["low", "medium"], ["medium", "high"]]
    assert grade(0.6, high=0.6) == "high"


@pytest.mark.parametrize("score", [7.3, -2.0, np.nan])
def test_logits_are_not_graded(score):
    with pytest.raises(ValueError, match="softmax"):
        grade([0.2, score])


def test_a_buffer_and_its_views_are_zeroed_even_after_an_error():
    with pytest.raises(KeyError), zeroed_buffer((2, 3), np.uint8) as buffer:
        assert (buffer.shape, buffer.dtype, buffer.any()) == ((2, 3), np.uint8, False)
        buffer[:] = 255
        view = buffer[1]
        buffer.flags.writeable = False
        raise KeyError
    assert not view.any() and not buffer.any()


def test_a_buffer_refuses_objects_which_it_could_not_zero():
    with pytest.raises(TypeError), zeroed_buffer(3, object):
        pass
