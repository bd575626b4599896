"""The whole job on a real ResNet-18: refuse personal data, build from synthetic data, verify.

python -m examples.demo demo-output
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx

from examples.resnet import resnet

# Invented people.
RECORDS = """\
image,patient_name,电话,note
001.png,Marta Vogel,13800138000,Send the report to marta.vogel@klinik-nord.de
002.png,王秀英,13912345678,复查
"""
MARKER = ".made-by-the-demo"


def main(folder: Path) -> None:
    if (folder / MARKER).exists():
        shutil.rmtree(folder)
    elif folder.exists():
        sys.exit(f"{folder} is not from an earlier demo. Name another folder.")
    (folder / "patients").mkdir(parents=True)
    (folder / MARKER).touch()
    (folder / "patients/labels.csv").write_text(RECORDS, encoding="utf-8")

    def run(heading: str, command: str, expected: int = 0) -> None:
        print(f"\n# {heading}\n$ trtguard {command}", flush=True)
        arguments = [sys.executable, "-m", "trtguard", *shlex.split(command)]
        code = subprocess.run(arguments, cwd=folder, stdin=subprocess.DEVNULL).returncode
        if code != expected:
            sys.exit(f"The demo expected the exit code {expected}, and got {code}.")

    print("# Assembling ResNet-18 from timm's pretrained weights", flush=True)
    onnx.save(resnet("resnet18"), folder / "resnet18.onnx")
    build = "build resnet18.onnx {} --preprocess imagenet --key ci.key --out bundle"
    run("Make a signing key", "keygen ci")
    run("The gate refuses a set that holds personal data", build.format("--calib patients"), 1)
    run("Synthetic data needs no one's records", build.format("--synthetic"))
    run("Anyone with the public key can check the bundle", "verify bundle --key ci.pub")
    print(f"\nThe engines and their evidence are in {folder / 'bundle'}. Open report.html there.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo-output"))
