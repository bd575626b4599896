#!/usr/bin/env bash
# Install this checkout into a new virtual environment, at the versions that its lock names.
# Usage: install.sh FOLDER full|slim [EXTRAS]. PYTHON names the interpreter.
set -euo pipefail
env=$1 kind=$2 extras=${3:-}
checkout=$(cd "$(dirname "$0")/.." && pwd)
case $kind in
  full) package=$checkout ;;
  slim) package=$checkout/packaging/slim ;;
  *)
    echo "The install is \"full\" or \"slim\", and not \"$kind\". Give one of those." >&2
    exit 2
    ;;
esac

"${PYTHON:-python3}" -I -m venv "$env"
# As constraints, the lock's versions hold for only the packages that this install needs.
sed -nE 's/^([a-z0-9][^\\]*).*/\1/p' "$checkout/requirements.lock" >"$env/versions.txt"
if [[ $extras == *cu12* ]]; then # The lock has the bindings of CUDA 13.
  sed -i '/^cuda-bindings==/d' "$env/versions.txt"
fi
"$env/bin/python" -I -m pip install --quiet --constraint "$env/versions.txt" "$package${extras:+[$extras]}"
