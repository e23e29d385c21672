#!/usr/bin/env bash
# Has a second, independent control panel poll our OSDP peripheral over a pty. It changes nothing outside WORK.
# PyPI's `osdp` has the same import name as libosdp, so it gets a folder of its own.
#
# usage: checks/osdp.sh WORK
set -euo pipefail
REPO=$(dirname "$(dirname "$(realpath "$0")")")
WORK=$(realpath -m "$1") PYTHON=$REPO/.venv/bin/python

[[ -d $WORK/osdp ]] || "$PYTHON" -m pip install --quiet --target "$WORK" osdp==1.6
"$PYTHON" -P "$REPO/checks/osdp.py" panel "$WORK"
