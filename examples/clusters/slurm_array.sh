#!/bin/sh
# Each task runs one trial. With NEXTPOINT_URL and NEXTPOINT_TOKEN set, and nextpoint-client installed on the nodes:
#
#     sbatch slurm_array.sh resnet python train.py --lr {lr}
#
#SBATCH --job-name=nextpoint
#SBATCH --array=0-49%10
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu
experiment=$1
shift

# `exec`, so that Slurm's SIGTERM reaches nextpoint, which gives the trial back.
# A requeued task keeps its name, and so takes back a trial that it had no time to give back.
exec nextpoint run "$experiment" --trials 1 --resume --worker "slurm-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID" -- "$@"
