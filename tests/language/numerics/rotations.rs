//! Eigenvectors, the SVD and quaternions.

use super::{assert_same_bits, epsilon, random_matrix, random_vector};
use crate::common::{Dice, assert_close, assert_error};
use corpuscle::numerics::{Mat3, Quaternion, Svd, SymmetricEigen};
use corpuscle::{Aggregate, Context, ErrorKind, Real, Result, Vec3, Vector, kernel};

#[derive(Aggregate)]
struct Decomposed<R: Real> {
    matrix: Mat3<R>,
    eigen: SymmetricEigen<R, 3>,
    svd: Svd<R, 3>,
}

#[kernel]
fn decompose<R: Real>(row: &mut Decomposed<R>) {
    row.eigen = row.matrix.symmetric_eigen();
    row.svd = row.matrix.svd();
}

fn random_rotation(dice: &mut Dice) -> Mat3 {
    Quaternion::from_rotation_vector(random_vector(dice) * 3.0).to_matrix()
}

/// The values coincide, nearly do, vanish, or lie far apart.
const HARD_VALUES: [[f64; 3]; 10] = [
    [0.0, 0.0, 0.0],
    [1.0, 0.0, 0.0],
    [1.0, 1.0, 0.0],
    [1.0, 1.0, 1.0],
    [1.0, 1.0, -1.0],
    [-1.0, -1.0, -1.0],
    [1.0, 1.0 + 1e-7, 1.0 - 1e-15],
    [1.0, 1e-8, -1e-16],
    [1e-20, 1.0, 1e-12],
    [0.0, 0.0, -1.0],
];

fn matrices() -> Vec<Mat3> {
    let mut dice = Dice::new(3);
    let mut matrices = Vec::new();
    for values in HARD_VALUES.repeat(20) {
        let diagonal = Mat3::from_diagonal(values.into());
        let rotation = random_rotation(&mut dice);
        matrices.push(diagonal);
        matrices.push(rotation * diagonal * rotation.transpose());
        matrices.push(rotation * diagonal * random_rotation(&mut dice));
        matrices.push(random_matrix(&mut dice));
    }
    matrices
}

fn assert_is_rotation(matrix: Mat3, tolerance: f64) {
    assert_close((matrix * matrix.transpose() - Mat3::IDENTITY).norm(), 0.0, tolerance, matrix);
    assert_close(matrix.determinant(), 1.0, tolerance, matrix);
}

/// Rotations and ordered values that rebuild the matrix are its decomposition, since there is no other.
fn check<R: Real>(row: &Decomposed<R>, scale: f64) {
    let tolerance = 24.0 * epsilon::<R>();
    let matrix = row.matrix.cast::<f64>() / scale;
    let check_product = |left: Mat3<R>, values: Vec3<R>, right: Mat3<R>, expected: Mat3| {
        assert_is_rotation(left.cast(), tolerance);
        assert_is_rotation(right.cast(), tolerance);
        let product = left.cast::<f64>() * Mat3::from_diagonal(values.cast() / scale) * right.cast::<f64>().transpose();
        assert_close((product - expected).norm(), 0.0, tolerance * matrix.norm(), matrix);
    };
    let SymmetricEigen { values, vectors } = row.eigen;
    check_product(vectors, values, vectors, (matrix + matrix.transpose()) / 2.0);
    assert!(values.0.is_sorted(), "{values:?}");
    let Svd { u, values, v } = row.svd;
    check_product(u, values, v, matrix);
    assert!(values[0] >= values[1] && values[1] >= values[2].abs(), "{values:?}");
}

/// The square of `huge` overflows.
fn check_precision<R: Real>(context: &Context, huge: f64) -> Result<()> {
    let run = |matrices: Vec<Mat3>| {
        let mut rows = Vector::<Decomposed<R>>::zeros(context, matrices.len())?;
        rows.update(.., |k, row| row.matrix = matrices[k].cast())?;
        rows.for_each(decompose())?;
        rows.to_vec()
    };
    for scale in [1.0, huge, 1.0 / huge] {
        for row in run(matrices().into_iter().map(|matrix| matrix * scale).collect())? {
            assert_same_bits(row.eigen, row.matrix.symmetric_eigen());
            assert_same_bits(row.svd, row.matrix.svd());
            check(&row, scale);
        }
    }
    for row in run([f64::NAN, f64::INFINITY].map(|bad| Mat3::from_diagonal(Vec3::new(1.0, bad, 2.0))).into())? {
        let results = [row.eigen.values, row.eigen.vectors[0], row.svd.values, row.svd.u[0], row.svd.v[0]];
        assert!(results.iter().flat_map(|vector| vector.0).all(R::is_nan), "{results:?}");
    }
    Ok(())
}

pub fn eigenvectors_and_svd_rebuild_the_matrix(context: &Context) -> Result<()> {
    check_precision::<f32>(context, 1e30)?;
    check_precision::<f64>(context, 1e290)
}

#[derive(Aggregate)]
struct Body {
    orientation: Quaternion,
    arm: Vec3,
}

#[kernel]
fn turn(body: &mut Body, axis: Vec3, angle: f64) {
    body.orientation = (Quaternion::from_axis_angle(axis, angle) * body.orientation).normalized();
    body.arm = body.orientation.rotate(ARM);
}

const ARM: Vec3 = Vec3::new(0.3, -0.5, 0.8);

fn rodrigues(vector: Vec3, axis: Vec3, angle: f64) -> Vec3 {
    vector * angle.cos() + axis.cross(vector) * angle.sin() + axis * axis.dot(vector) * (1.0 - angle.cos())
}

pub fn quaternions_rotate_as_rodrigues_says(context: &Context) -> Result<()> {
    let mut dice = Dice::new(4);
    let mut bodies = Vector::from_slice(context, &[Body { orientation: Quaternion::IDENTITY, arm: ARM }])?;
    let mut on_host = Quaternion::IDENTITY;
    let mut arm = ARM;
    for _ in 0..20 {
        let axis = random_vector(&mut dice);
        let angle = dice.between(-7.0, 7.0);
        bodies.for_each(turn(axis, angle))?;
        let step = Quaternion::from_axis_angle(axis, angle);
        on_host = (step * on_host).normalized();
        arm = rodrigues(arm, axis.normalized(), angle);

        let body = bodies.get(0)?;
        assert_same_bits(body.orientation, on_host);
        assert_close((body.arm - arm).norm(), 0.0, 1e-14, "rotate");
        assert_close((on_host.to_matrix() * ARM - arm).norm(), 0.0, 1e-14, "to_matrix");
        assert_close((on_host.conj().rotate(arm) - ARM).norm(), 0.0, 1e-14, "conj");
        let by_vector = Quaternion::from_rotation_vector(axis.normalized() * angle);
        assert_close((by_vector - step).norm(), 0.0, 1e-14, "from_rotation_vector");
    }
    assert_eq!(Quaternion::<f64>::from_rotation_vector(Vec3::ZERO), Quaternion::IDENTITY);
    let without_axis = bodies.for_each(turn(Vec3::ZERO, 1.0)).and_then(|()| context.wait());
    assert_error(without_axis, ErrorKind::Kernel, "the axis of a rotation has the length 0");
    Ok(())
}
