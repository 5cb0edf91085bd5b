# shellcheck shell=bash disable=SC2154
# The steps of gpu-acceptance that check results. Each runs in a subshell of its own, and makes what it needs.

# on_ranks N COMMAND...
on_ranks() (
  ranks=$1 apart=()
  shift
  ((ranks > 1)) || exec "$@"
  # NCCL refuses two ranks on one GPU, unless it takes them for different machines.
  # shellcheck disable=SC2016
  ((gpus < ranks)) && apart=(sh -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' sh)
  exec mpirun --oversubscribe --bind-to none -np "$ranks" "${apart[@]}" "$@"
)

needs_gpu() { [[ $device == cuda ]] || skip "it needs a GPU"; }
needs_precision() { [[ $1 != bf16 || $fastest == bf16 ]] || skip "this GPU has no bf16"; }

# shapes SIZE CASES: makes the data set $work/shapes-SIZE, once.
shapes() {
  [[ -f $work/shapes-$1.made ]] && return
  rm -rf "$work/shapes-$1"
  shardseg synth --kind shapes --size "$1" --cases "$2" --out "$work/shapes-$1" && : >"$work/shapes-$1.made"
}

# train RUN PRECISION RANKS SHARDS FLAGS...: a few steps with augmentation, and then validation, once for each RUN.
# Two shards of D have the 16,384 voxels each from which halos travel beside compute.
train() {
  local run=$work/$1 precision=$2 ranks=$3 shards=$4
  shift 4
  [[ -f $run/summary.json ]] && return
  shapes 32 5 || return
  on_ranks "$ranks" shardseg train --data "$work/shapes-32" --out "$run" --resume --set "device=$device" \
    --set "precision=$precision" --set "parallel.shards=[$shards]" --set cuda.transport=nccl \
    --set 'data.patch=[40,32,28]' --set data.batch=2 --set 'model.widths=[8,16,32]' --set train.steps=6 \
    --set train.steps_per_execution=3 --set train.loss_scale.initial=256 --set optimizer.lr=0.002 \
    --set model.deep_supervision=true --set parallel.timeout=45 "$@"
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

# dice_at_least SUMMARY LEAST WHAT: on the mean over the foreground. A null is no number, and fails.
dice_at_least() {
  tr -d ' \n' <"$1" | sed -E 's/.*"foreground_mean":\{[^}]*"Dice":([^,}]+).*/\1\n/' |
    LC_ALL=C awk -v least="$2" -v what="$3" '
      /^[0-9][-+.0-9e]*$/ { printf "figure: Dice %.4f %s\n", $1, what; reached = $1 >= least }
      END { exit !reached }'
}

train_on_the_cpu() { train "cpu-$1" "$1" 1 1,1,1 --set device=cpu; }

# trains_like_the_cpu PRECISION RANKS SHARDS FLAGS...
trains_like_the_cpu() {
  local run=$1-$2-$3${4:+-changed} tolerance=0.1
  needs_precision "$1"
  [[ $1 == fp32 && $* != *tf32=true* ]] && tolerance=0.01
  train_on_the_cpu "$1" && train "$run" "$@" && agree "$run" "cpu-$1" "$tolerance"
}

other_networks_train_like_the_cpu() {
  local block
  for block in mednext segresnet; do
    train "cpu-$block" "$fastest" 1 1,1,1 --set "model.block=$block" --set device=cpu &&
      train "$block" "$fastest" 2 2,1,1 --set "model.block=$block" && agree "$block" "cpu-$block" 0.1 || return
  done
}

same_without_graphs() {
  train fp16-1-1,1,1 fp16 1 1,1,1 &&
    train plain fp16 1 1,1,1 --set cuda.graphs=false --set train.steps_per_execution=1 &&
    agree plain fp16-1-1,1,1 0
}

resumes_unchanged() {
  local unbroken=$fastest-2-2,1,1
  train "$unbroken" "$fastest" 2 2,1,1 && train resumed "$fastest" 2 2,1,1 --stop-at 4 &&
    [[ $(losses resumed | wc -l) == 4 ]] && train resumed "$fastest" 2 2,1,1 && agree resumed "$unbroken" 0
}

# Six steps leave many voxels near a tie, so 16 bits flip some.
predicts_like_the_cpu() {
  local mode precision least
  train_on_the_cpu fp32 && shapes 48 1 || return
  for mode in tiles exact; do
    [[ $mode == tiles ]] && precision=$fastest least=0.9 || precision=fp32 least=0.995
    local predict=(shardseg predict --model "$work/cpu-fp32" --input "$work/shapes-48/imagesTr" --mode "$mode")
    "${predict[@]}" --out "$work/$mode-cpu" --set device=cpu --set precision=fp32 &&
      on_ranks 2 "${predict[@]}" --out "$work/$mode" --set "device=$device" --set "precision=$precision" \
        --set cuda.transport=nccl &&
      shardseg evaluate --pred "$work/$mode" --truth "$work/$mode-cpu" --out "$work/$mode.json" &&
      dice_at_least "$work/$mode.json" "$least" "with the CPU's labels, in $mode mode and $precision" || return
  done
}

# reaches_dice PRECISION: on two shards where each can have a device of its own.
reaches_dice() {
  [[ -n $data ]] || skip "it needs --data"
  needs_precision "$1"
  local ranks=$((gpus == 1 ? 1 : 2))
  on_ranks "$ranks" shardseg train "$recipe" --data "$data" --out "$work/recipe-$1" --set "device=$device" \
    --set "precision=$1" --set "parallel.shards=[$ranks,1,1]" &&
    dice_at_least "$work/recipe-$1/summary.json" "$dice" "on $ranks rank(s)"
}

transport_suite() {
  local direct=nccl
  [[ $device == cpu ]] && direct=mpi
  on_ranks 4 device_test "--gtest_filter=*Transport*/$direct:*Transport*/staged" --gtest_brief=1
}

dump_profile() {
  needs_gpu
  shardseg doctor --cudnn-profile 2>"$work/profile-error" && return
  grep -q "needs cuDNN 9.8" "$work/profile-error" && skip "it needs cuDNN 9.8"
  cat "$work/profile-error" && return 1
}

large_kernels() {
  needs_gpu
  device_test '--gtest_filter=Large*' --gtest_also_run_disabled_tests
}

# memcheck sees whole steps. The others look at this project's own kernels, and would crawl through cuDNN's.
sanitize() {
  needs_gpu
  command -v compute-sanitizer >/dev/null || skip "it needs the CUDA toolkit's program on PATH"
  local sanitizer=(compute-sanitizer --tool "$1" --error-exitcode 1 --target-processes all)
  # Libraries probe the driver with calls that may fail, and shardseg checks its own.
  [[ $1 == memcheck ]] && sanitizer+=(--report-api-errors no)
  "${sanitizer[@]}" "$(command -v device_test)" '--gtest_filter=Launcher*' --gtest_brief=1 || return
  [[ $1 != memcheck ]] || "${sanitizer[@]}" "$(command -v shardseg)" doctor --set device=cuda
}
