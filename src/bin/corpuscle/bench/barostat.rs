//! The melt under a Nose-Hoover barostat, which takes the virial and changes the box in every step.

use super::Bench;
use super::table::Baseline;
use super::timing::median_of_three;
use crate::md::{Atom, melt};
use corpuscle::{Context, Domain, Neighbors, Result, Vec3, kernel};
use std::time::Instant;

const CELLS: u32 = 64;
const DT: f64 = 0.005;
const TEMPERATURE: f64 = 0.75;
const PRESSURE: f64 = 0.8;
/// The periods of the thermostat and of the barostat.
const THERMAL_TIME: f64 = 0.5;
const PISTON_TIME: f64 = 5.0;
/// The crystal melts in the first.
const UNTIMED_STEPS: u32 = 400;
const TIMED_STEPS: u32 = 400;

#[derive(Clone, Copy, PartialEq)]
enum Constant {
    Volume,
    Pressure,
}

#[kernel(pair, antisymmetric(0), symmetric(1))]
fn force_and_virial(r: Vec3) -> (Vec3, f64) {
    let inverse_r2 = r.norm_squared().recip();
    let inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2;
    let virial = inverse_r6 * (48.0 * inverse_r6 - 24.0);
    (r * (virial * inverse_r2), virial)
}

/// Returns twice the kinetic energy, and the atom's share of the virial.
#[kernel]
fn leap(atom: &mut Atom<f64>, #[sum] sums: (Vec3, f64), friction: f64) -> (f64, f64) {
    atom.v = atom.v * (1.0 - friction * DT) + sums.0 * DT;
    atom.x += atom.v * DT;
    (atom.v.norm_squared(), 0.5 * sums.1)
}

/// In millions of atom-steps a second.
fn rate(context: &Context, constant: Constant) -> Result<f64> {
    let mut atoms = melt::<f64>(context, CELLS)?;
    let count = atoms.count()? as f64;
    let mut near = Neighbors::within(2.5).skin(0.3);
    let mut friction = 0.0;
    let mut strain_rate = 0.0;
    let mut start = Instant::now();
    for step in 0..UNTIMED_STEPS + TIMED_STEPS {
        if step == UNTIMED_STEPS {
            start = Instant::now();
        }
        let (twice_kinetic, virial) =
            atoms.sum_pairs_then(&mut near, force_and_virial(), leap(friction + strain_rate))?;
        friction += DT * (twice_kinetic / (3.0 * count * TEMPERATURE) - 1.0) / THERMAL_TIME.powi(2);
        if constant == Constant::Pressure {
            let volume = atoms.domain().volume();
            let excess = (twice_kinetic + virial) / 3.0 - PRESSURE * volume;
            strain_rate += DT * excess / (count * TEMPERATURE * PISTON_TIME.powi(2));
            atoms.deform(Domain::periodic([0.0; 3], [volume.cbrt() * (strain_rate * DT).exp(); 3]))?;
        }
    }
    context.barrier()?;
    Ok(count * f64::from(TIMED_STEPS) / start.elapsed().as_secs_f64() / 1e6)
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let context = bench.context;
    let at_constant_volume = median_of_three(|_| rate(context, Constant::Volume))?;
    let at_constant_pressure = median_of_three(|_| rate(context, Constant::Pressure))?;
    let baseline = Baseline { name: "constant volume", rate: Some(at_constant_volume), target: 0.85 };
    bench.print_rate("melt of 1048576, barostat, M atom-steps/s", at_constant_pressure, baseline)
}
