#!/usr/bin/env bash
# What `ray up` runs on a node. All that it adds lies in ~/.xhate-ray, but for one line in ~/.bashrc.
# usage: node.sh install SHARED_FOLDER | start-head | start-worker HEAD_ADDRESS | stop-mlflow
set -euo pipefail
state=~/.xhate-ray
mlflow_port=5000

install() {
  local shared=$1
  if [[ $shared != /* || ! -d $shared || ! -w $shared ]]; then
    echo "$(hostname): $shared is no writable folder. Mount it, or correct the cluster file." >&2
    exit 1
  fi
  mkdir -p "$state/hosts"
  exec 9>"$state/lock" && flock 9 # Nodes may share one home.
  local build venv
  build=${TORCH_BUILD:-$(bash "$(dirname "$0")/torch-build.sh")}
  venv=$(venv_for "$build-$(uname -m)")
  TORCH_BUILD=$build bash "$(dirname "$0")/install.sh" "$venv"
  ln -sfn "$venv" "$state/hosts/$(hostname)"
  cat >"$state/env.new" <<EOF
export PATH=$(printf %q "$state/hosts")/\$(hostname)/bin:$(printf %q "$state/venv/bin"):\$PATH
export XHATE_SHARED=$(printf %q "$shared")
export HF_HOME=\${HF_HOME:-\$XHATE_SHARED/huggingface}
export RAY_ADDRESS=auto RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export MLFLOW_TRACKING_URI=http://127.0.0.1:$mlflow_port MLFLOW_DISABLE_TELEMETRY=true
EOF
  mv "$state/env.new" "$state/env"
  local line='[ ! -e ~/.xhate-ray/env ] || . ~/.xhate-ray/env'
  grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
}

# Nodes that share a home may need different builds of torch. The first kind gets the plain name.
venv_for() {
  local kind=$1
  [[ -s $state/first-kind ]] || echo "$kind" >"$state/first-kind"
  if [[ $(cat "$state/first-kind") == "$kind" ]]; then
    echo "$state/venv"
  else
    echo "$state/venv-$kind"
  fi
}

# Ray opens several sockets for each process, and Ubuntu allows 1,024 files.
allow_many_files() {
  (($(ulimit -Sn) >= 65536)) || ulimit -Sn 65536 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"
}

start_head() {
  ray stop
  (umask 077 && ray get-auth-token --generate >/dev/null)
  # The newer autoscaler leaves some of a fixed cluster's workers out, and reports no fault.
  RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1 \
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
  start_mlflow
}

start_worker() {
  ray stop
  ray start --address="$1:6379" --disable-usage-stats
}

mlflow_answers() {
  python -c "import urllib.request as u; u.urlopen('$MLFLOW_TRACKING_URI/health', timeout=5)" 2>/dev/null
}

# The lock is held for as long as the server lives, so there is never a second one.
start_mlflow() {
  MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false setsid -f flock -n "$state/mlflow.lock" \
    bash -c 'ps -o pgid= $$ | tr -d " " >"$0" && exec "$@"' "$state/mlflow.group" \
    mlflow server --host 127.0.0.1 --port $mlflow_port --workers 1 --app-name xhate \
    --backend-store-uri "sqlite:///$state/mlflow.db" --artifacts-destination "$state/mlflow-artifacts" \
    --uvicorn-opts "--log-level warning" </dev/null >>"$state/mlflow.log" 2>&1
  for _ in $(seq 120); do
    sleep 1
    flock -n "$state/mlflow.lock" true && break
    mlflow_answers && return
  done
  echo "MLflow did not start on port $mlflow_port; see $state/mlflow.log. Sweeps run without it." >&2
}

stop_mlflow() {
  flock -n "$state/mlflow.lock" true || kill -- "-$(cat "$state/mlflow.group")"
}

command=${1:-}
case $command in
install) install "$2" ;;
start-head | start-worker | stop-mlflow)
  source "$state/env"
  # Ray's ssh wrapper sets OMP_NUM_THREADS to 1, and every trial would inherit that.
  unset OMP_NUM_THREADS RAY_ADDRESS
  allow_many_files
  "${command/-/_}" "${@:2}"
  ;;
*) sed -n 's/^# usage/usage/p' "$0" >&2 && exit 2 ;;
esac
