"""`re` for the modules whose patterns have possessive quantifiers or atomic groups.

Those keep a search linear on hostile text. Python 3.10's `re` lacks them, so there the `regex`
package, which has the same interface, stands in.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 11):
    import re
else:
    import regex as re

__all__ = ["re"]
