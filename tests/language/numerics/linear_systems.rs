//! Products, determinants, inverses, LU and Cholesky.

use super::{assert_same_bits, epsilon, matrix_of_rank, random_matrix, random_vector};
use crate::common::{Dice, assert_close, assert_error};
use corpuscle::numerics::{Mat2, Mat3, MatN};
use corpuscle::{Aggregate, Context, ErrorKind, Real, Result, Vec3, VecN, Vector, helper, kernel};
use std::array::from_fn;

/// What is refused stays zero.
#[derive(Aggregate, Clone, Copy, Debug, Default)]
pub struct Solutions<R: Real, const N: usize> {
    pub is_singular: bool,
    pub is_positive_definite: bool,
    pub determinant: R,
    pub by_lu: VecN<R, N>,
    pub by_inverse: VecN<R, N>,
    pub by_cholesky: VecN<R, N>,
}

#[helper]
pub fn solutions<R: Real, const N: usize>(matrix: &MatN<R, N>, right_side: VecN<R, N>) -> Solutions<R, N> {
    let lu = matrix.lu();
    let cholesky = matrix.cholesky();
    let zero = VecN::<R, N>::ZERO;
    Solutions {
        is_singular: lu.is_singular(),
        is_positive_definite: cholesky.is_positive_definite(),
        determinant: lu.determinant(),
        by_lu: if lu.is_singular() { zero } else { lu.solve(right_side) },
        by_inverse: if lu.is_singular() { zero } else { lu.inverse() * right_side },
        by_cholesky: if cholesky.is_positive_definite() { cholesky.solve(right_side) } else { zero },
    }
}

#[derive(Aggregate, Clone, Copy)]
struct System<R: Real, const N: usize> {
    matrix: MatN<R, N>,
    right_side: VecN<R, N>,
    solutions: Solutions<R, N>,
}

#[kernel]
fn solve<R: Real, const N: usize>(system: &mut System<R, N>) {
    system.solutions = solutions(&system.matrix, system.right_side);
}

/// A matrix, and what is known of it from the way that it was made.
struct Case<const N: usize> {
    matrix: MatN<f64, N>,
    solution: VecN<f64, N>,
    is_singular: bool,
    is_positive_definite: bool,
    determinant: Option<f64>,
}

fn cases<const N: usize>(dice: &mut Dice) -> Vec<Case<N>> {
    let solution = VecN(from_fn(|_| dice.between(1.0, 2.0)));
    let regular =
        |matrix| Case { matrix, solution, is_singular: false, is_positive_definite: false, determinant: None };
    let definite = |matrix| Case { is_positive_definite: true, ..regular(matrix) };
    let singular = |matrix| Case { is_singular: true, ..regular(matrix) };

    let dominant = random_matrix::<N>(dice) + MatN::IDENTITY * (N + 1) as f64;
    let symmetric = dominant + dominant.transpose();
    let mut shuffled = dominant;
    (0..N).for_each(|i| shuffled.0.swap(i, dice.below(N)));
    let mut indefinite = symmetric;
    let place = dice.below(N);
    indefinite[place][place] *= -1.0;
    let mut not_finite = symmetric;
    not_finite[dice.below(N)][dice.below(N)] = if dice.flip() { f64::NAN } else { f64::INFINITY };

    // The units of the unknowns are up to ten powers of ten apart.
    let units: [f64; N] = from_fn(|_| 10_f64.powf(dice.between(-5.0, 5.0)));
    let in_units = MatN::new(from_fn(|i| from_fn(|j| units[i] * symmetric[i][j] * units[j])));

    // The second difference has the determinant N + 1, and a swap of two rows changes its sign.
    let difference = MatN::new(from_fn(|i| from_fn(|j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)])));
    let mut swapped = difference;
    swapped.0.swap(0, N - 1);

    vec![
        regular(dominant),
        regular(shuffled),
        regular(indefinite),
        definite(symmetric),
        Case { solution: VecN(from_fn(|i| solution[i] / units[i])), ..definite(in_units) },
        Case { determinant: Some((N + 1) as f64), ..definite(difference) },
        Case { determinant: Some(-((N + 1) as f64)), ..regular(swapped) },
        Case { determinant: Some(0.0), ..singular(MatN::ZERO) },
        singular(matrix_of_rank(dice, N - 1, false)),
        singular(matrix_of_rank(dice, N - 1, true)),
        singular(not_finite),
    ]
}

fn check<R: Real, const N: usize>(case: &Case<N>, found: Solutions<R, N>) {
    let matrix = case.matrix;
    let tolerance = 100.0 * N as f64 * epsilon::<R>();
    assert_eq!(found.is_singular, case.is_singular, "{matrix:?}");
    assert_eq!(found.is_positive_definite, case.is_positive_definite, "{matrix:?}");
    if let Some(determinant) = case.determinant {
        assert_close(found.determinant.to_f64(), determinant, tolerance * determinant.abs(), matrix);
    }
    let check_solution = |solution: VecN<R, N>| {
        (0..N).for_each(|i| assert_close(solution[i].to_f64() / case.solution[i], 1.0, tolerance, matrix));
    };
    if !case.is_singular {
        check_solution(found.by_lu);
        check_solution(found.by_inverse);
    }
    if case.is_positive_definite {
        check_solution(found.by_cholesky);
    }
}

fn check_size<R: Real, const N: usize>(context: &Context) -> Result<()> {
    let mut dice = Dice::new(N as u64);
    let cases: Vec<_> = (0..20).flat_map(|_| cases::<N>(&mut dice)).collect();
    let system = |case: &Case<N>| System::<R, N> {
        matrix: case.matrix.cast(),
        right_side: (case.matrix * case.solution).cast(),
        solutions: Solutions::default(),
    };
    let mut systems = Vector::from_slice(context, &Vec::from_iter(cases.iter().map(system)))?;
    systems.for_each(solve())?;
    for (case, system) in cases.iter().zip(systems.iter()?) {
        assert_same_bits(system.solutions, solutions(&system.matrix, system.right_side));
        check(case, system.solutions);
    }
    Ok(())
}

pub fn are_solved_or_refused(context: &Context) -> Result<()> {
    check_size::<f32, 4>(context)
}

pub fn large_ones_are_solved_or_refused(context: &Context) -> Result<()> {
    check_size::<f64, 20>(context)
}

/// It tries every 3 x 3 matrix of four values. In tenths, a singular one is so only up to rounding.
pub fn small_singular_matrices_are_all_found() {
    for code in 0..1 << 18 {
        let whole: Mat3 = Mat3::new(from_fn(|i| from_fn(|j| [0.0, 1.0, 3.0, -7.0][(code >> (6 * i + 2 * j)) & 3])));
        let determinant = whole[0].dot(whole[1].cross(whole[2]));
        assert_eq!(whole.determinant(), determinant);
        assert_eq!((whole * 0.1).lu().is_singular(), determinant == 0.0, "{whole:?}");
    }
}

#[kernel]
fn use_unasked(matrix: &Mat2, should_invert: bool) -> Mat2 {
    if should_invert { matrix.inverse() } else { matrix.cholesky().lower() }
}

pub fn a_bad_matrix_is_a_fault(context: &Context) -> Result<()> {
    let run = |rows, should_invert| Vector::from_slice(context, &[Mat2::new(rows)])?.reduce(use_unasked(should_invert));
    assert_error(run([[0.1, 0.3], [0.3, 0.9]], true), ErrorKind::Kernel, "the matrix is singular");
    assert_error(run([[1.0, 2.0], [2.0, 1.0]], false), ErrorKind::Kernel, "not symmetric and positive definite");
    assert_error(run([[1e20, 1e9], [0.0, 1.0]], false), ErrorKind::Kernel, "not symmetric and positive definite");
    assert_eq!(run([[0.0, 2.0], [4.0, 0.0]], true)?, Mat2::new([[0.0, 0.25], [0.5, 0.0]]));
    assert_eq!(run([[4.0, 2.0], [2.0, 10.0]], false)?, Mat2::new([[2.0, 0.0], [1.0, 3.0]]));
    Ok(())
}

const SHEAR: Mat2 = Mat2::new([[1.0, 2.0], [0.0, 1.0]]);

#[derive(Aggregate)]
struct Operands {
    wide: MatN<f64, 2, 3>,
    vector: Vec3,
    result: Mat2,
}

#[kernel]
fn combine(operands: &mut Operands, square: &Mat3) -> (Mat2, f64) {
    let wide = operands.wide;
    operands.result = wide * *square * wide.transpose();
    operands.result *= SHEAR;
    operands.result -= 3.0 * -Mat2::from_diagonal(wide * operands.vector) / 2.0;
    operands.result[0][1] += square.trace();
    (operands.result, operands.result.determinant())
}

pub fn matrix_algebra_is_that_of_plain_loops(context: &Context) -> Result<()> {
    // With small whole numbers nothing rounds.
    let mut dice = Dice::new(5);
    let mut whole = || VecN(random_vector::<3>(&mut dice).0.map(|x| (9.0 * x).round()));
    let wide = MatN([whole(), whole()]);
    let square = MatN([whole(), whole(), whole()]);
    let vector = whole();

    let mut expected = Mat2::ZERO;
    for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        for (k, l) in (0..9).map(|n| (n / 3, n % 3)) {
            expected[i][j] += wide[i][k] * square[k][l] * (wide[0][l] * SHEAR[0][j] + wide[1][l] * SHEAR[1][j]);
        }
    }
    (0..2).for_each(|i| expected[i][i] += 1.5 * wide[i].dot(vector));
    expected[0][1] += square[0][0] + square[1][1] + square[2][2];
    let determinant = expected[0][0] * expected[1][1] - expected[0][1] * expected[1][0];

    let mut rows = Vector::from_slice(context, &[(); 2].map(|()| Operands { wide, vector, result: Mat2::ZERO }))?;
    assert_eq!(rows.reduce(combine(&square))?, (expected * 2.0, 2.0 * determinant));
    // The components of a property count row by row.
    assert_eq!(rows.component(Operands::RESULT, 1)?, [expected[0][1]; 2]);
    assert_eq!(Mat3::from_columns(square.0).column(1), square[1]);
    assert_eq!(serde_json::to_string(&SHEAR).unwrap(), "[[1.0,2.0],[0.0,1.0]]");
    assert_eq!(serde_json::from_str::<Mat2>("[[1, 2], [0, 1]]").unwrap(), SHEAR);
    assert!(serde_json::from_str::<Mat2>("[[1, 2]]").is_err());
    Ok(())
}
