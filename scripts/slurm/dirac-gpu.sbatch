#!/usr/bin/env bash
# A template. One rank for each GPU: set the counts, the partition and the modules to your site's.
# Build first with: cargo build --release --features mpi --bins --examples
#SBATCH --job-name=dirac
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
set -euo pipefail

# With MPICH, take pmi2 in place of pmix.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" target/release/examples/dirac --backend cuda --lattice 64 64 64 64
