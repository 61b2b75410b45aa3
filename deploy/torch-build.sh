#!/usr/bin/env bash
# Print the build of the pinned torch that this machine can run: cu130, cu129, cu126 or cpu.
# Which cards each build serves stands in torch/cuda/__init__.py, as PYTORCH_RELEASES_CODE_CC.
set -euo pipefail

ask() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null; }

none_fits() {
  echo "$(hostname): $1 Until then it gets the CPU build of torch, and its GPUs cannot train." >&2
  echo cpu
  exit
}

if ! command -v nvidia-smi >/dev/null; then
  echo cpu
  exit
fi
driver=$(ask driver_version | sed -n 1p) ||
  none_fits "nvidia-smi finds no working driver. Install NVIDIA's driver 580 or newer."
((${driver%%.*} >= 525)) ||
  none_fits "its NVIDIA driver is $driver. Install driver 525 or newer, or 580 for any card since the T4."

# Compute capabilities in tenths. No build serves a card below 5.0, which may only drive a screen.
cards=$(ask compute_cap | tr -d . | awk '$1 >= 50' | sort -n)
[[ $cards ]] || none_fits "its cards are older than any that torch serves, with any driver. Add a newer one."
oldest=$(head -n 1 <<<"$cards") newest=$(tail -n 1 <<<"$cards")

if ((${driver%%.*} >= 580 && oldest >= 75)); then
  echo cu130
elif ((newest < 100)); then
  echo cu126
else
  # No build serves both Blackwell and Volta, so beside a Blackwell card the older ones are set aside.
  echo cu129
fi
