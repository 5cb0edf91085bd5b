# shellcheck shell=bash disable=SC2154
# The steps of gpu-acceptance that measure. All time the network of pytorch_step.py, in the fastest precision.

# Runs a command, and reports how much more of the first GPU's memory was in use meanwhile.
watching_memory() {
  if [[ $device == cpu ]] || ! command -v nvidia-smi >/dev/null; then "$@"; return; fi
  local query=(nvidia-smi -i "$bus" --query-gpu=memory.used "--format=csv,noheader,nounits") watcher status
  "${query[@]}" >"$work/memory"
  stdbuf -oL "${query[@]}" --loop-ms=100 >>"$work/memory" &
  watcher=$!
  "$@"
  status=$?
  kill "$watcher" && wait "$watcher"
  awk 'NR == 1 { before = $1 } $1 > most { most = $1 }
       END { print "figure: " most - before " MiB of GPU memory, by nvidia-smi" }' "$work/memory"
  return "$status"
}

timed_steps() { [[ $device == cuda ]] && echo 20 || echo 1; }
tuning() { $tune && echo "engines timed" || echo "engines by heuristics"; }

# bench RANKS FLAGS...
bench() {
  on_ranks "$1" shardseg bench --steps "$(timed_steps)" --set "device=$device" --set "precision=$fastest" \
    --set "cuda.autotune=$tune" "${@:2}"
}

# bench_unet RANKS FLAGS...
bench_unet() {
  bench "$@" --set "data.patch=[$patch,$patch,$patch]" --set data.batch=2 \
    --set 'model.widths=[32,64,128,256,320]' --set model.deep_supervision=false --set optimizer.kind=sgd
}

# figures WHAT: marks the step time and the loader's line of bench's table.
figures() { sed -E "s/^ *([0-9.]+ ms) .* (step \(from.*)/figure: \1 a \2, $1/; s/^loader: /figure: &/"; }

time_shardseg() { watching_memory bench_unet 1 --kernels | figures "$(tuning)"; }

# Real cases may be far smaller than the timed patch, so synthetic ones load it in full.
time_loader() {
  local size=$((patch * 5 / 4))
  shapes "$size" 2 && bench_unet 1 --data "$work/shapes-$size" --set data.validation=0 --set data.augment=default |
    figures "on synthetic cases" || return
  [[ -z $data ]] || bench 1 "$recipe" --data "$data" --set data.augment=default | figures "with the recipe's data"
}

time_scaling() {
  local most=$gpus shards=("1,1,1" "2,1,1" "4,1,1" "4,2,1") i
  [[ $device == cpu ]] && most=2
  ((most > 1)) || skip "it needs several GPUs"
  for ((i = 0; i < 4 && 1 << i <= most; i++)); do
    bench_unet $((1 << i)) --set "parallel.shards=[${shards[i]}]" | tee "$work/scaling-$i" || return
    LC_ALL=C awk -v shards="${shards[i]}" '
      / step \(from/ { ms[++runs] = $1 }
      END { printf "figure: shards [%s]: %.2f ms a step, %.2f times as fast as one\n", shards, ms[2], ms[1] / ms[2] }
    ' "$work/scaling-0" "$work/scaling-$i" || return
  done
}

# time_pytorch eager|compiled
time_pytorch() {
  python3 -c "import torch; assert '$device' == 'cpu' or torch.cuda.is_available()" ||
    skip "python3 has no PyTorch for this device"
  watching_memory python3 -B "$root/launch/acceptance/pytorch_step.py" \
    "$device" "$patch" "$fastest" "$(timed_steps)" "$1" "$tune" | sed -E "s/ a step in PyTorch.*/&, $(tuning)/"
}
