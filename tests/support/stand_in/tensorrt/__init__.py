"""A strict stand-in for TensorRT 10 and 11, which cannot be installed without a GPU machine.

It refuses whatever NVIDIA's documentation rules out, and copies the traps too: it swallows a
calibrator's exceptions and takes back the cache's memory. Its "plan" is the graph, which
onnxruntime runs. A test checks each public name here against the real bindings.
"""

from ._basics import *
from ._basics import __version__ as __version__
from ._builder import *
from ._network import *
from ._runtime import *
