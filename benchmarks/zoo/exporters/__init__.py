"""Writers of the zoo's models. They run in the environment that `make exporters` installs."""

import os
import tempfile

# The libraries read these on import: no telemetry, no update check, no package installed unasked.
_SETTINGS = tempfile.TemporaryDirectory(prefix="zoo-settings-")
os.environ |= {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_CONFIG_DIR": _SETTINGS.name,
    "YOLO_OFFLINE": "true",
}
