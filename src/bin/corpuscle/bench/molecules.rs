//! The examples `polymer` and `water` against LAMMPS, from its own benchmarks. Rates are in millions of atom-steps a second.

use super::Bench;
use super::examples::{find_example, find_lammps_data};
use super::process::{Summary, command};
use super::published::Published;
use super::timing::median_of_three;
use corpuscle::Result;

struct Case {
    name: &'static str,
    flags: &'static str,
    /// What LAMMPS with Kokkos reaches on an H100 in `f64`, and the rate to reach.
    lammps: f64,
    target: f64,
}

const POLYMER: [Case; 1] =
    [Case { name: "polymer of 1024000", flags: "--replicate 4 4 2 --steps 500", lammps: 513.0, target: 1800.0 }];

const WATER: [Case; 3] = [
    Case { name: "water of 1323000", flags: "--replicate 7 7 6 --steps 100", lammps: 55.6, target: 120.0 },
    Case {
        name: "the same, mixed",
        flags: "--replicate 7 7 6 --steps 100 --precision mixed",
        lammps: 55.6,
        target: 230.0,
    },
    Case {
        name: "water of 54000, mixed",
        flags: "--replicate 2 2 3 --steps 1000 --precision mixed",
        lammps: 17.4,
        target: 120.0,
    },
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (example, file, cases) in [("polymer", "data.chain", &POLYMER[..]), ("water", "data.spce", &WATER)] {
        let Some((program, data)) = find_example(example)?.zip(find_lammps_data(file)) else { continue };
        for Case { name, flags, lammps, target } in cases {
            let rate = median_of_three(|_| {
                let mut run = command(&program, &format!("--backend cuda --thermo 0 {flags} --input"));
                Ok(Summary::of(run.arg(&data))?.million_atom_steps_per_second())
            })?;
            let baseline = bench.published("LAMMPS with Kokkos", Published::on_h100_only(*lammps), target / lammps);
            bench.print_rate(&format!("{name}, M atom-steps/s"), rate, baseline)?;
        }
    }
    Ok(())
}
