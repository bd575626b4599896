"""The enumerations, and the classes that users derive from."""

import enum
import os

import onnx

__version__ = os.environ["STAND_IN_VERSION"]
TEN = __version__.startswith("10.")

DataType = enum.Enum(
    "DataType",
    {"FLOAT": 1, "INT8": 3, "INT32": 6, "INT64": 7, "BOOL": 9, "HALF": 10, "BF16": 16, "FP8": 17},
)
LayerType = enum.Enum("LayerType", "CONSTANT ELEMENTWISE DEQUANTIZE")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
TensorLocation = enum.Enum("TensorLocation", "DEVICE HOST")
TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1 if TEN else 0}
)
BuilderFlag = enum.Enum(
    "BuilderFlag",
    "TF32 VERSION_COMPATIBLE"
    + " FP16 INT8 OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS" * TEN,
)
HardwareCompatibilityLevel = enum.Enum("HardwareCompatibilityLevel", "NONE AMPERE_PLUS")
LayerInformationFormat = enum.Enum("LayerInformationFormat", "ONELINE JSON")
ProfilingVerbosity = enum.Enum("ProfilingVerbosity", "LAYER_NAMES_ONLY DETAILED")


def nptype(dtype):
    if dtype in (DataType.BF16, DataType.FP8):
        raise TypeError("Could not resolve TensorRT datatype to an equivalent numpy datatype.")
    return onnx.helper.tensor_dtype_to_np_dtype(dtype.value).type


class Subclassed:
    """pybind11 objects work only once their own `__init__` has run."""

    def __init__(self):
        self._initialised = True


class ILogger(Subclassed):
    Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING", start=0)


class IOutputAllocator(Subclassed):
    pass


if TEN:

    class IInt8EntropyCalibrator2(Subclassed):
        pass


class Strict:
    """pybind11 objects take no attribute that they do not have."""

    def __setattr__(self, name, value):
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(name)
        super().__setattr__(name, value)
