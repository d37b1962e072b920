//! The functions of floats, matrices, quaternions and splines: against independent values, and for their bits.

mod emitted;
mod functions;
mod linear_systems;
mod rotations;
mod splines;

use crate::common::{Dice, Suite};
use crate::host_cpp::has_compiler;
use crate::{named, numerics};
use corpuscle::numerics::MatN;
use corpuscle::{Backend, Real, VecN};
use std::fmt::Debug;

/// Floats print every digit that tells them apart, and the sign of zero, but all NaNs alike.
#[track_caller]
fn assert_same_bits<T: Debug>(found: T, on_host: T) {
    assert_eq!(format!("{found:?}"), format!("{on_host:?}"));
}

fn random_vector<const N: usize>(dice: &mut Dice) -> VecN<f64, N> {
    VecN(std::array::from_fn(|_| dice.between(-1.0, 1.0)))
}

fn random_matrix<const N: usize>(dice: &mut Dice) -> MatN<f64, N> {
    MatN(std::array::from_fn(|_| random_vector(dice)))
}

/// A sum of `rank` terms of the form `outer(a, b)`, or `outer(a, a)` if it is to be symmetric.
fn matrix_of_rank<const N: usize>(dice: &mut Dice, rank: usize, is_symmetric: bool) -> MatN<f64, N> {
    let mut sum = MatN::ZERO;
    for _ in 0..rank {
        let left = random_vector(dice);
        let right = if is_symmetric { left } else { random_vector(dice) };
        sum += MatN::outer(left, right);
    }
    sum
}

fn epsilon<R: Real>() -> f64 {
    R::EPSILON.to_f64()
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        numerics::functions::are_portable_and_close,
        numerics::linear_systems::are_solved_or_refused,
        numerics::linear_systems::a_bad_matrix_is_a_fault,
        numerics::linear_systems::matrix_algebra_is_that_of_plain_loops,
        numerics::rotations::eigenvectors_and_svd_rebuild_the_matrix,
        numerics::rotations::quaternions_rotate_as_rodrigues_says,
        numerics::splines::converge_and_match_the_host,
        numerics::splines::keep_a_kink_local_in_hermite_form,
        numerics::splines::refuse_bad_input,
    ]);
    // On `mirror` this would only add NVRTC's longest run.
    suite.on(&[Backend::Cpu, Backend::Cuda], true, named![numerics::linear_systems::large_ones_are_solved_or_refused]);
    suite.plain(named![
        numerics::functions::exact_results_are_exact,
        numerics::functions::released_values_keep_their_bits,
        numerics::linear_systems::small_singular_matrices_are_all_found,
    ]);
    suite.test("numerics::emitted::code_has_the_bits_of_rust", has_compiler(), emitted::code_has_the_bits_of_rust);
}
