#!/usr/bin/env bash
# The body of action.yml. A job that uses the action twice installs once.
set -euo pipefail
# On a self-hosted runner, setup-python's interpreter finds libpython only through this variable.
export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
extras=${EXTRAS// /}
env=$RUNNER_TEMP/trtguard-$INSTALL-$extras
[[ -x $env/bin/trtguard ]] || "$GITHUB_ACTION_PATH/packaging/install.sh" "$env" "$INSTALL" "$extras"

# Isolated (-I), so that no module of the scanned repository is imported in place of shlex.
run='
import os, shlex, sys
try:
    words = shlex.split(os.environ["ARGS"])
except ValueError as error:
    print(f"The args of the action cannot be split: {error}. Mend their quotes.", file=sys.stderr)
    sys.exit(2)
os.execv(sys.argv[1], [sys.argv[1], *words])
'
# Until the token comes again, the runner takes no file's name for a workflow command.
token=$("$PYTHON" -I -c 'import secrets; print(secrets.token_hex())')
echo "::stop-commands::$token"
status=0
# Errors, and the text report that goes with --output, are on standard error.
"$PYTHON" -I -c "$run" "$env/bin/trtguard" 2>&1 | tee "$env/output.txt" || status=$?
printf '\n::%s::\n' "$token"
{
  printf '### trtguard %s: exit code %s\n\n' "${ARGS%%[^a-z-]*}" "$status"
  # Indented, so that no file's name is read as Markdown.
  tr '\r' '\n' <"$env/output.txt" | sed -n '1,500s/^/    /p'
} >>"$GITHUB_STEP_SUMMARY"
exit "$status"
