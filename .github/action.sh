#!/usr/bin/env bash
# The body of action.yml. A job that uses the action twice installs once.
set -euo pipefail
env=$RUNNER_TEMP/trtguard-$EXTRAS
if [[ ! -x $env/bin/trtguard ]]; then
  "$PYTHON" -m venv "$env"
  # The lock's versions, for only the packages that these extras need.
  sed -nE 's/^([a-z0-9][^\\]*).*/\1/p' "$GITHUB_ACTION_PATH/requirements.lock" >"$env/versions.txt"
  "$env/bin/python" -m pip install --quiet --constraint "$env/versions.txt" \
    "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
fi

status=0
"$PYTHON" -c 'import os, shlex, sys; os.execv(sys.argv[1], [sys.argv[1], *shlex.split(os.environ["ARGS"])])' \
  "$env/bin/trtguard" | tee "$env/output.txt" || status=$?
{
  printf '### trtguard %s: exit code %s\n\n' "${ARGS%% *}" "$status"
  # Indented, so that no file name is read as Markdown.
  sed -n '1,500s/^/    /p' "$env/output.txt"
} >>"$GITHUB_STEP_SUMMARY"
exit "$status"
