#!/usr/bin/env bash
# Install this checkout, at the tested versions, into a virtual environment.
# usage: install.sh VENV [EXTRAS]      PYTHON names the interpreter, TORCH_BUILD a build such as cpu.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
venv=$1
extras=${2:+[$2]}
version=$(sed -n 's/^torch==//p' "$project/constraints.txt")
build=${TORCH_BUILD:-$(bash "$project/deploy/torch-build.sh")}
pip=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)

has_torch() {
  case $build in
  cpu) local label='*' ;; # Any build runs on a CPU, and a GPU node may share this folder.
  cu130) local label='' ;; # It is PyPI's.
  *) local label=+$build ;;
  esac
  compgen -G "$venv/lib/python*/site-packages/torch-$version$label.dist-info" >/dev/null
}

install_torch() {
  # CUDA 12's and 13's libraries write to the same files.
  "$venv/bin/python" -m pip freeze | sed -nE 's/^((nvidia|cuda)-[^=]*)==.*/\1/p' |
    xargs -r "$venv/bin/python" -m pip uninstall --quiet --yes
  if [[ $build == cu130 ]]; then
    "${pip[@]}" "torch===$version" # To pip, a CPU build satisfies `==`.
    return
  fi
  local only_torch=()
  [[ $build != cpu ]] || only_torch=(--no-deps)
  "${pip[@]}" "${only_torch[@]}" "torch==$version+$build" 2>/dev/null && return
  local index=https://download.pytorch.org/whl/$build
  "${pip[@]}" "${only_torch[@]}" "torch==$version+$build" --index-url "$index" && return
  if [[ $build == cpu ]]; then
    echo "There is no CPU build of torch to be had, so the default build is installed." >&2
    return
  fi
  echo "$(hostname) needs torch $version+$build, and cannot get it from $index." \
    "PyPI's build needs NVIDIA's driver 580 or newer, and a T4 or a newer card." >&2
  exit 1
}

# Offline, and quick, when nothing has changed.
wanted=$(cat "$project/pyproject.toml" "$project/constraints.txt" | cksum; echo "$project$extras")
[[ $(cat "$venv/installed" 2>/dev/null) == "$wanted" ]] && has_torch && exit

if [[ ! -x $venv/bin/pip ]]; then
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
    [[ $python ]] || { echo "xhate-ray needs Python 3.11 or newer. Name it in PYTHON." >&2; exit 1; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  "$python" -m venv "$venv"
fi
echo "Installing into $venv. The first time takes a few minutes."
rm -f "$venv/installed"
if [[ $(uname) == Linux ]] && ! has_torch; then
  install_torch
fi
"${pip[@]}" --constraint "$project/constraints.txt" --editable "$project$extras"
echo "$wanted" >"$venv/installed"
