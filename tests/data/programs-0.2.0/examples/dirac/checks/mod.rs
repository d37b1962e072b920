//! Four ways to tell that the operator is right. Each gives a relative error, with sums and phases in `f64`.

mod gamma5;
mod gauge_covariance;
mod plain_loop;
mod plane_wave;

pub use gamma5::gamma5;
pub use gauge_covariance::gauge_covariance;
pub use plain_loop::plain_loop;
pub use plane_wave::plane_wave;

use crate::operator::Spinor;
use corpuscle::{Complex, helper};

/// A spinor in `f64`.
type WideSpinor = [[Complex; 3]; 4];
type SpinMatrix = [[Complex; 4]; 4];
/// The squared norms of a difference and of the value that was expected. A reduction sums each.
type SquaredNorms = (f64, f64);

const ONE: Complex = Complex { re: 1.0, im: 0.0 };

/// The gamma matrices written out, with no use of the structure that the operator relies on.
fn gammas() -> [SpinMatrix; 4] {
    let o = Complex::ZERO;
    let l = ONE;
    let i = Complex::new(0.0, 1.0);
    [
        [[o, o, l, o], [o, o, o, l], [l, o, o, o], [o, l, o, o]],
        [[o, o, o, -i], [o, o, -i, o], [o, i, o, o], [i, o, o, o]],
        [[o, o, o, -l], [o, o, l, o], [o, l, o, o], [-l, o, o, o]],
        [[o, o, -i, o], [o, o, o, i], [i, o, o, o], [o, -i, o, o]],
    ]
}

#[helper]
fn widened(spinor: Spinor) -> WideSpinor {
    let mut wide = [[Complex::ZERO; 3]; 4];
    for spin in 0..4 {
        for color in 0..3 {
            wide[spin][color] = spinor[spin][color].cast();
        }
    }
    wide
}

/// Compares `found` with `expected * phase`.
#[helper]
fn compare(found: &Spinor, expected: &WideSpinor, phase: Complex) -> SquaredNorms {
    let mut of_difference = 0.0;
    let mut of_expected = 0.0;
    for spin in 0..4 {
        for color in 0..3 {
            of_difference += (found[spin][color].cast::<f64>() - expected[spin][color] * phase).norm_squared();
            of_expected += expected[spin][color].norm_squared();
        }
    }
    (of_difference, of_expected)
}

fn relative_error((of_difference, of_expected): SquaredNorms) -> f64 {
    (of_difference / of_expected).sqrt()
}
