# shellcheck shell=bash disable=SC2154
# How gpu-acceptance runs its steps: each under a time limit, and on after a failure.

readonly skipped_status=77
failures=0 steps=0 running="" log=/dev/null

say() { printf '%s\n' "$1" | tee -a "$work/summary"; }

# skip REASON: ends a step that cannot run here.
skip() { echo "$1" && exit "$skipped_status"; }

# Ends the running step's process group. mpirun gets a moment to take its ranks along.
stop_step() {
  [[ -n $running ]] || return 0
  kill -TERM -- "-$running" && sleep 2
  kill -KILL -- "-$running"
  wait "$running"
  failures=$((failures + 1))
} 2>/dev/null

# step NAME SECONDS TITLE COMMAND...: lines of its output that start with "figure: " join the summary.
# A step that was asked for by name may take all the time that is left.
step() {
  local name="$1, $3" start=$SECONDS end=$((SECONDS + $2)) status verdict
  if ((${#chosen[@]})); then
    [[ " device ${chosen[*]} " == *" $1 "* ]] || return 0
    end=$seconds
  fi
  shift 3
  ((end < seconds)) || end=$seconds
  log=$work/step-$((++steps)).log
  if ((start >= end)); then
    failures=$((failures + 1))
    : >"$log"
    say "FAILED   $name: no time was left to start it"
    return
  fi
  set -m
  "$@" >"$log" 2>&1 </dev/null &
  running=$!
  set +m
  while kill -0 "$running" 2>/dev/null && ((SECONDS < end)); do sleep 0.05; done
  if kill -0 "$running" 2>/dev/null; then
    stop_step
    verdict="FAILED   $name: out of time"
  else
    wait "$running"
    status=$?
    case $status in
      0) verdict="ok       $name" ;;
      "$skipped_status") verdict="skipped  $name: $(tail -n 1 "$log")" steps=$((steps - 1)) ;;
      *) verdict="FAILED   $name: exit status $status" failures=$((failures + 1)) ;;
    esac
  fi
  running=""
  say "$verdict ($((SECONDS - start)) s)"
  sed -n 's/^figure: /           /p' "$log" | tee -a "$work/summary"
  { printf '\n==== %s\n$ %s\n' "$name" "$*" && tail -n 200 "$log"; } >>"$work/details"
}

finish() {
  local kind="on the GPU"
  [[ $device == cuda ]] || kind="in a rehearsal on the CPU, which says nothing about a GPU"
  say "$failures of $steps steps failed $kind, in $SECONDS s."
  {
    printf 'shardseg GPU acceptance, format 1\n%s, %s\n\n' "$(date -u '+%Y-%m-%d %H:%M UTC')" "$(uname -srm)"
    cat "$work/summary" "$work/details"
    if command -v nvidia-smi >/dev/null; then echo && timeout -k 1 10 sh -c 'nvidia-smi; nvidia-smi topo -m'; fi
  } >"$report" 2>&1
  echo "The report is $report."
  exit $((failures > 0))
}
