"""Write FOLDER/NAME/model.onnx and its companion files, for each model that is not there yet."""

import argparse
import importlib
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks.zoo.catalogue import NAMES, ZooModel, chosen


def export(model: ZooModel, zoo: Path) -> None:
    """The model's folder appears whole or not at all, so that a broken run can be resumed."""
    module, function = model.writer.split(".")
    write = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=zoo) as scratch:
        path = model.path(Path(scratch))
        path.parent.mkdir()
        write(path)
        path.parent.rename(model.path(zoo).parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, metavar="NAME")
    options = parser.parse_args()
    zoo, failed = options.folder.resolve(), []
    zoo.mkdir(parents=True, exist_ok=True)
    for model in chosen(options.only):
        if not model.path(zoo).exists():
            print(f"Exporting {model.name}", flush=True)
            try:
                export(model, zoo)
            except Exception:  # One source that cannot be reached must not cost the others.
                traceback.print_exc()
                failed.append(model.name)
    sys.exit(f"Not exported: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
