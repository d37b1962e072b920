#!/usr/bin/env bash
# A template. One rank for each GPU: set the counts, the partition and the modules to your site's.
# Build first with: cargo build --release --features mpi --bins --examples
#SBATCH --job-name=md
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@120
set -euo pipefail

# SIGTERM comes two minutes before the limit, and leaves a checkpoint. Submitting the job again goes on from it,
# up to the same step.
start=(--cells 250)
if compgen -G 'checkpoints/checkpoint-*' >/dev/null; then start=(--restart checkpoints); fi
# With MPICH, take pmi2 in place of pmix.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" target/release/corpuscle md --backend cuda "${start[@]}" \
    --until 100000 --thermo 1000 --checkpoint checkpoints --checkpoint-every 10000
