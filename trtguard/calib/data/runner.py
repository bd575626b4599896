"""The model in onnxruntime, for trying shapes and for computing states."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trtguard.model.feeding import Array

if TYPE_CHECKING:
    from trtguard.core.inference import InferenceSession


class ModelRunner:
    """The model is loaded when first needed. Errors are not passed on: they may quote a value."""

    def __init__(self, model: Path) -> None:
        self._model = model

    @property
    def loads(self) -> bool:
        return self._session is not None

    def close(self) -> None:
        """Free the model's memory. It is loaded again if it is needed again."""
        vars(self).pop("_session", None)

    def run(
        self, feeds: Mapping[str, Array], wanted: Sequence[str] | None = None
    ) -> dict[str, Array] | None:
        """The tensor outputs, or those of `wanted` that the model has. None if it cannot run."""
        if (session := self._session) is None:
            return None
        names = [out.name for out in session.get_outputs() if wanted is None or out.name in wanted]
        taken = {each.name: feeds[each.name] for each in session.get_inputs() if each.name in feeds}
        try:
            results = session.run(names, taken) if names else []
        except MemoryError:
            raise
        except Exception:  # onnxruntime's errors share no base class.
            return None
        pairs = zip(names, results, strict=True)
        return {name: result for name, result in pairs if isinstance(result, np.ndarray)}

    @cached_property
    def _session(self) -> "InferenceSession | None":
        from trtguard.core.inference import open_session

        try:
            # Packing the weights would take longer than the few runs save.
            entries = {"session.disable_prepacking": "1"}
            return open_session(
                self._model, fixed_shapes=False, trust_axis_names=False, entries=entries
            )
        except (OSError, MemoryError):
            raise
        except Exception:  # Calibration says so, when it loads the model itself.
            return None
