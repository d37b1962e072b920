//! Solvers for fields on grids and particles, and for molecules. docs/fields.md and docs/molecules.md say which to take.
//!
//! They use only what the crate offers to every program, so any of them can be copied and changed.

mod constraints;
mod dc_pse;
mod ewald;
mod krylov;
mod multigrid;
mod poisson;

pub use constraints::{Cluster, Constraints};
pub use dc_pse::DcPse;
pub use ewald::{Ewald, Screening, Tally};
pub use krylov::{Convergence, Equation, Krylov, Preconditioner};
pub use multigrid::Multigrid;
pub use poisson::Poisson;

use corpuscle::{Error, ErrorKind, Real, Result};

fn bad_input<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::Input, message))
}

fn no_solution<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::Convergence, message))
}

/// Without a fixed value anywhere, all that the source puts in must be taken out by it elsewhere. A mean in the last half of
/// the digits passes for rounding.
fn check_balance<R: Real>(mean: f64, mean_square: f64) -> Result<()> {
    if mean * mean <= R::EPSILON.to_f64() * mean_square {
        return Ok(());
    }
    no_solution(format!(
        "the problem is singular: no face has a fixed value, so the source must add up to zero, but its mean is {mean:.3e}. \
         The solver's `remove_mean` takes that off, as a uniform background would"
    ))
}
