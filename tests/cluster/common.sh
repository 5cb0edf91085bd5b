# shellcheck shell=bash
# What the scripts beside this file share: the program, a scratch folder, a tiny data set and a long config.
root=$(realpath "$(dirname "$0")/../..")
export SHARDSEG=${SHARDSEG:-$root/build/bin/shardseg}
work=$(mktemp -d)
export OMP_NUM_THREADS=1 XDG_CACHE_HOME=$work/cache

"$SHARDSEG" synth --size 16 --cases 4 --out "$work/data" &>"$work/log"
echo '{"data": {"patch": [16, 16, 16], "validation": 0}, "model": {"widths": [8, 16]},
  "train": {"steps": 1000000, "checkpoint_every": 50}, "parallel": {"shards": [2, 1, 1]}}' >"$work/config.json"

# expect CLAIM COMMAND...
expect() {
  if ! "${@:2}"; then
    tail -n 40 "$work"/*log
    echo "FAILED: $1"
    exit 1
  fi
  echo "ok: $1"
}

# within SECONDS COMMAND...
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

steps() { grep -sc '"loss"' "$work/run/metrics.jsonl" || true; }
has_steps() { (($(steps) + 0 >= $1)); }
logs_each_step_once() {
  diff -q <(grep '"loss"' "$work/run/metrics.jsonl" | grep -oP '"step": ?\K\d+') <(seq "$(steps)")
}

remove_namespace() {
  ip netns pids "$1" | xargs -r kill -KILL || true
  ip netns delete "$1"
}
