//! The neighbour list of the melt as edges.

use super::Bench;
use super::table::Limit;
use crate::md::{Dynamics, ForcePrecision, Then, melt};
use corpuscle::{Neighbors, Result, Vector};

const CELLS: u32 = 64;
/// The crystal melts in these.
const UNTIMED_STEPS: u32 = 100;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let near = Neighbors::within(2.5).skin(0.3);
    let mut dynamics = Dynamics::<f64>::new(melt(bench.context, CELLS)?, near, 0.005, ForcePrecision::Full)?;
    for _ in 0..UNTIMED_STEPS {
        dynamics.advance(Then::Pause)?;
    }
    let mut edges = Vector::new(bench.context);
    let seconds = bench.time(|| dynamics.atoms.list_edges(&mut dynamics.neighbors, &mut edges))?;
    bench.print_cost("the edges of a melt of 1048576, ms", 1e3 * seconds, Limit::of(3.0))
}
