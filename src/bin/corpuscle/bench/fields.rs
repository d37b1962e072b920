//! The solvers, through the examples `poisson` and `meshfree`.

use super::Bench;
use super::examples::find_example;
use super::process::{Summary, command};
use super::table::Limit;
use corpuscle::Result;
use std::path::Path;

/// A stored pair has a weight and its neighbour's row, and a particle a value and a result.
const BYTES_PER_PAIR: f64 = 12.0;
const BYTES_PER_PARTICLE: f64 = 16.0;

fn summary(example: &Path, flags: &str) -> Result<Summary> {
    Summary::of(&mut command(example, &format!("--backend cuda {flags}")))
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if let Some(poisson) = find_example("poisson")? {
        for (case, flags, most) in [
            ("Poisson by FFT on 512^3, ms", "--n 512 --solver fft", 7.5),
            ("the same in pencils, ms", "--n 512 --solver fft --pencils", 15.0),
            ("multigrid on 256^3, ms", "--n 256", 35.0),
        ] {
            bench.print_cost(case, 1e3 * summary(&poisson, flags)?.number("seconds_per_solve"), Limit::of(most))?;
        }
    }
    if let Some(meshfree) = find_example("meshfree")? {
        let cloud = summary(&meshfree, "--n 160")?;
        let bytes_per_pair = BYTES_PER_PAIR + BYTES_PER_PARTICLE * cloud.number("particles") / cloud.number("pairs");
        let rate = bytes_per_pair * cloud.number("pairs_per_second") / 1e9;
        bench.print_rate("stored DC-PSE Laplacian of 4096000, GB/s", rate, bench.device_copy(0.7))?;
    }
    Ok(())
}
