# shellcheck shell=bash disable=SC2154
# What gpu-acceptance's steps do. Each runs in a subshell of its own.

# on_ranks N COMMAND...
on_ranks() {
  local ranks=$1 apart=()
  shift
  ((ranks > 1)) || exec "$@"
  # NCCL refuses two ranks on one GPU, unless it takes them for different machines.
  # shellcheck disable=SC2016
  ((gpus < ranks)) && apart=(sh -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' sh)
  exec mpirun --oversubscribe --bind-to none -np "$ranks" "${apart[@]}" "$@"
}

# train RUN RANKS FLAGS...: a few steps with augmentation, and then validation.
train() {
  local run=$1 ranks=$2
  shift 2
  (on_ranks "$ranks" shardseg train --data "$work/data" --out "$work/$run" --set "device=$device" \
    --set 'data.patch=[16,24,16]' --set data.batch=2 --set 'model.widths=[8,16,32]' --set train.steps=6 \
    --set train.steps_per_execution=3 --set train.loss_scale.initial=256 --set optimizer.lr=0.002 \
    --set "parallel.shards=[$ranks,1,1]" --set parallel.timeout=30 "$@")
}

losses() { sed -nE 's/.*"loss": ?([^,}]+).*"grad_norm": ?([^,}]+).*/\1 \2/p' "$work/$1/metrics.jsonl"; }

# agree RUN RUN TOLERANCE: on every step's loss and gradient norm. A null is no number, and fails.
agree() {
  paste -d ' ' <(losses "$1") <(losses "$2") | LC_ALL=C awk -v tolerance="$3" '
    { print }
    NF != 4 || /[^-+.0-9e ]/ { broken = 1; next }
    { for (i = 1; i <= 2; i++) { off = ($i - $(i + 2)) / $(i + 2); if (off * off > worst) worst = off * off } }
    END {
      printf "figure: losses and gradient norms differ by up to %.1e; %g is allowed\n", sqrt(worst), tolerance
      exit broken || NR != 6 || sqrt(worst) > tolerance
    }'
}

# trains_like_the_cpu PRECISION RANKS FLAGS...
trains_like_the_cpu() {
  local precision=${1/tf32/fp32} ranks=$2 run=$1-on-$2-ranks tolerance=0.1 tf32=false
  [[ $1 == fp32 ]] && tolerance=0.01
  [[ $1 == tf32 ]] && tf32=true
  shift 2
  rm -rf "${work:?}/$run"
  [[ -d $work/cpu-$precision ]] || train "cpu-$precision" 1 --set device=cpu --set "precision=$precision" || return
  train "$run" "$ranks" --set "precision=$precision" --set "cuda.tf32=$tf32" "$@" &&
    agree "$run" "cpu-$precision" "$tolerance"
}

same_without_graphs() {
  train plain 1 --set precision=fp16 --set cuda.graphs=false --set train.steps_per_execution=1 &&
    agree plain fp16-on-1-ranks 0
}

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

# time_shardseg PATCH PRECISION
time_shardseg() {
  watching_memory shardseg bench --steps "$(timed_steps)" --set "device=$device" --set "precision=$2" \
    --set "data.patch=[$1,$1,$1]" --set data.batch=2 --set 'model.widths=[32,64,128,256,320]' \
    --set model.deep_supervision=false --set optimizer.kind=sgd |
    sed -E 's/^ *([0-9.]+ ms) .* (step \(from.*)/figure: \1 a \2/'
}

time_pytorch() {
  python3 -c "import torch; assert '$device' == 'cpu' or torch.cuda.is_available()" ||
    skip "python3 has no PyTorch for this device"
  watching_memory python3 -B "$root/launch/acceptance/pytorch_step.py" "$device" "$1" "$2" "$(timed_steps)"
}

# memcheck sees whole steps. The others look at this project's own kernels, and would crawl through cuDNN's.
sanitize() {
  if [[ $device == cpu ]] || ! command -v compute-sanitizer >/dev/null; then
    skip "it needs a GPU, and the CUDA toolkit's program on PATH"
  fi
  local sanitizer=(compute-sanitizer --tool "$1" --error-exitcode 1 --target-processes all)
  # Libraries probe the driver with calls that may fail, and shardseg checks its own.
  [[ $1 == memcheck ]] && sanitizer+=(--report-api-errors no)
  "${sanitizer[@]}" "$(command -v device_test)" '--gtest_filter=Launcher*' --gtest_brief=1 || return
  [[ $1 != memcheck ]] || "${sanitizer[@]}" "$(command -v shardseg)" doctor --set device=cuda
}
