#!/usr/bin/env bash
# Install this checkout, at the tested versions, into a virtual environment.
# usage: install.sh VENV [EXTRAS]      PYTHON names the interpreter.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
venv=$1
extras=${2:+[$2]}

# Offline, and quick, when nothing has changed.
wanted=$(cat "$project/pyproject.toml" "$project/constraints.txt" | cksum; echo "$project$extras")
[[ $(cat "$venv/installed" 2>/dev/null) == "$wanted" ]] && exit

if [[ ! -x $venv/bin/pip ]]; then
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
    [[ $python ]] || { echo "xhate-ray needs Python 3.11 or newer. Name it in PYTHON." >&2; exit 1; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  "$python" -m venv "$venv"
fi
pip=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
echo "Installing into $venv. The first time takes a few minutes."

# On Linux, PyPI's torch brings gigabytes of CUDA libraries.
if [[ $(uname) == Linux ]] && ! nvidia-smi -L >/dev/null 2>&1; then
  cpu_torch=$(grep '^torch==' "$project/constraints.txt")+cpu
  "${pip[@]}" --no-deps "$cpu_torch" 2>/dev/null ||
    "${pip[@]}" --no-deps "$cpu_torch" --index-url https://download.pytorch.org/whl/cpu ||
    echo "There is no CPU build of torch to be had, so the default build is installed." >&2
fi
"${pip[@]}" --constraint "$project/constraints.txt" --editable "$project$extras"
echo "$wanted" >"$venv/installed"
