//! The C++ that a GPU would run, compiled for the host, against Rust.

use super::functions::functions;
use super::linear_systems::solutions;
use crate::host_cpp::HostProgram;
use corpuscle::numerics::{Mat3, Quaternion};
use corpuscle::{Random, Real, helper, kernel};

const CASES: usize = 2000;

#[helper]
fn mixed<R: Real, const N: usize>(mut hash: u64, values: [R; N]) -> u64 {
    for value in values {
        let bits = if value.is_nan() { 1 } else { value.to_f64().to_bits() };
        hash = (hash ^ bits ^ (hash >> 32)) * 0x9e37_79b9_7f4a_7c15;
    }
    hash
}

#[helper]
fn hash_of_results(case: usize) -> u64 {
    let mut random = Random::new(1, case as u64, 0);
    let mut matrix = Mat3::<f64>::ZERO;
    for k in 0..9 {
        matrix[k / 3][k % 3] = 4.0 * random.uniform() - 2.0;
    }
    let x = if case % 4 == 0 { f64::from_bits(random.bits()) } else { matrix[0][0] };
    let y = matrix[0][1];
    let mut hash = mixed(mixed(0, functions(x, y)), functions(x as f32, y as f32));

    let solved = solutions(&(matrix * matrix.transpose()), matrix[0]);
    let eigen = matrix.symmetric_eigen();
    let svd = matrix.svd();
    let turned = Quaternion::from_rotation_vector(matrix[0]).rotate(matrix[1]);
    for vector in [solved.by_lu, solved.by_inverse, solved.by_cholesky, eigen.vectors[0], svd.u[0], svd.values, turned]
    {
        hash = mixed(hash, vector.0);
    }
    hash
}

#[kernel(index)]
fn hash_case(case: usize) -> u64 {
    hash_of_results(case)
}

pub fn code_has_the_bits_of_rust() {
    let printed = HostProgram::compile(hash_case()).run(0..CASES).succeeds();
    assert_eq!(printed.lines().count(), CASES);
    for (case, line) in printed.lines().enumerate() {
        assert_eq!(line, hash_of_results(case).to_string(), "case {case}");
    }
}
