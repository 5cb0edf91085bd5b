#!/bin/bash
# Trains under Slurm, and carries on after pre-emption or the time limit. Its arguments go to `shardseg train`:
#
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 train.sbatch CONFIG --data DATASET --out RUN
#
# Give a node's GPUs to all its tasks. With --gpus-per-task, NCCL cannot reach the neighbours' GPUs.
#
#   SHARDSEG              the program (default: shardseg)
#   SHARDSEG_MPI          srun's --mpi (default: pmix; pmi2 for MPICH)
#   SHARDSEG_IMAGE        a container: a .sif file for Apptainer, or anything else for Pyxis
#   SHARDSEG_MOUNTS       its bind mounts, comma-separated (default: the working directory)
#   SHARDSEG_MAX_RESTARTS how often the job may requeue itself (default: 100)
#
#SBATCH --job-name=shardseg
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@180
set -euo pipefail

if (($# == 0)); then
  echo "usage: sbatch [OPTIONS] train.sbatch [CONFIG] --data DATASET --out RUN [--set KEY=JSON]..." >&2
  exit 2
fi

# Once a rank has ended, the others get 8 s. Killing them at once could hide their exit status of 75.
launch=(srun "--mpi=${SHARDSEG_MPI:-pmix}" --kill-on-bad-exit=0 --wait=8)
# Since Slurm 22.05, srun may not inherit this from sbatch.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then launch+=("--cpus-per-task=$SLURM_CPUS_PER_TASK"); fi
mounts=${SHARDSEG_MOUNTS:-$PWD:$PWD}
case ${SHARDSEG_IMAGE:-} in
  "") ;;
  *.sif) launch+=(apptainer exec --nv --bind "$mounts" "$SHARDSEG_IMAGE") ;;
  *) launch+=("--container-image=$SHARDSEG_IMAGE" "--container-mounts=$mounts" "--container-workdir=$PWD") ;;
esac

# Slurm sends USR1 to the ranks, not to this script. They write a checkpoint and exit with 75.
status=0
"${launch[@]}" "${SHARDSEG:-shardseg}" train "$@" --resume || status=$?

# A cancelled job must stay cancelled, and Slurm requeues a pre-empted one by itself.
if ((status == 75)) && [[ $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) == RUNNING ]]; then
  if ((${SLURM_RESTART_COUNT:-0} < ${SHARDSEG_MAX_RESTARTS:-100})); then
    scontrol requeue "$SLURM_JOB_ID"
  else
    echo "Not requeued: the job has restarted ${SLURM_RESTART_COUNT:-0} times. Submit it again to go on." >&2
  fi
fi
exit "$status"
