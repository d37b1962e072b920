//! Weak scaling, emulated: a GPU's speed as its own 26 neighbours across a network, over its speed alone.

use super::Bench;
use super::stencils;
use super::table::Baseline;
use super::timing::median;
use crate::scaling::rate as melt_rate;
use corpuscle::{Config, Context, EmulatedNetwork, Result};
use std::time::Duration;

const NETWORK: EmulatedNetwork =
    EmulatedNetwork { bytes_per_second: 25e9, latency: Duration::from_micros(2), ranks: 1000 };

const TURNS: usize = 5;
const MELT_STEPS: u64 = 400;

struct Case {
    name: &'static str,
    rate: fn(&Context) -> Result<f64>,
    /// The efficiency to reach with CUDA-aware MPI.
    target: f64,
}

const CASES: [Case; 3] = [
    Case { name: "melt of 1048576, M atom-steps/s", rate: |context| melt_rate(context, 64, MELT_STEPS), target: 0.8 },
    Case { name: "melt of 4000000, M atom-steps/s", rate: |context| melt_rate(context, 100, MELT_STEPS), target: 0.9 },
    Case { name: "Gray-Scott on 512^3, GB/s", rate: stencils::dense_bandwidth, target: 0.95 },
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let config = Config::new().backend(bench.context.backend()).emulate(NETWORK);
    let aware = config.clone().cuda_aware_mpi(true).local()?;
    let staged = config.cuda_aware_mpi(false).local()?;
    for Case { name, rate, target } in CASES {
        // They take turns, so that they meet the same noise.
        let mut rates = [const { Vec::new() }; 3];
        for _ in 0..TURNS {
            for (context, rates) in [bench.context, &aware, &staged].into_iter().zip(&mut rates) {
                rates.push(rate(context)?);
            }
        }
        let [alone, aware, staged] = rates.map(median);
        let baseline = Baseline { name: "the GPU alone", rate: Some(alone), target };
        bench.print_rate(&format!("{name}, CUDA-aware"), aware, baseline)?;
        bench.print_rate(&format!("{name}, staged"), staged, Baseline { target: 0.0, ..baseline })?;
    }
    Ok(())
}
