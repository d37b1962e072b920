//! The flags of the examples that follow one of LAMMPS's benchmarks.

use corpuscle::cli::Options;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct RunFlags {
    /// The file to start from, perhaps gzipped (default: a small system of the example's own)
    #[arg(long, value_name = "FILE", conflicts_with = "restart")]
    pub input: Option<PathBuf>,
    /// The copies of the system along each edge
    #[arg(long, num_args = 3, value_names = ["X", "Y", "Z"], conflicts_with = "restart", action = clap::ArgAction::Set)]
    pub replicate: Option<Vec<usize>>,
    /// The steps of this run
    #[arg(long, default_value_t = 100)]
    pub steps: u64,
    /// Report every so many steps, and at the first and the last
    #[arg(long, default_value_t = 50)]
    pub thermo: u64,
    /// With mixed, the particles are in f64 and their forces in f32 (default: that of the restart, else f64)
    #[arg(long)]
    pub precision: Option<Precision>,
    /// Write a checkpoint at the end
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// Go on from the newest checkpoint there
    #[arg(long, value_name = "DIR")]
    pub restart: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, Deserialize, Serialize, clap::ValueEnum)]
pub enum Precision {
    F64,
    F32,
    Mixed,
}
