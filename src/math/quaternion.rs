//! Quaternions, for the orientations of rigid bodies.

use super::matrix::Mat3;
use super::real::Real;
use super::vector::{Vec3, VecN};
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// The quaternion `w + x i + y j + z k`, with Hamilton's `i j = k`. One of norm 1 stands for a rotation.
///
/// `a * b` rotates by `b` and then by `a`. A new element of a container is zero, which is no rotation: set it to
/// [`IDENTITY`](Self::IDENTITY).
///
/// ```
/// use corpuscle::numerics::Quaternion;
/// use corpuscle::{Vec3, Vector, kernel};
///
/// #[kernel]
/// fn spin(orientation: &mut Quaternion, angular_velocity: Vec3, dt: f64) {
///     *orientation = (Quaternion::from_rotation_vector(angular_velocity * dt) * *orientation).normalized();
/// }
///
/// let mut bodies = Vector::from(vec![Quaternion::IDENTITY]);
/// bodies.for_each(spin(Vec3::new(0.0, 0.0, std::f64::consts::PI), 0.5))?;
/// let turned = bodies.get(0)?.rotate(Vec3::new(1.0, 0.0, 0.0));
/// assert!((turned - Vec3::new(0.0, 1.0, 0.0)).norm() < 1e-15);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub struct Quaternion<R = f64> {
    /// The real part.
    pub w: R,
    /// The factor of `i`.
    pub x: R,
    /// The factor of `j`.
    pub y: R,
    /// The factor of `k`.
    pub z: R,
}

#[helper]
impl<R: Real> Quaternion<R> {
    /// The number 1, which rotates nothing.
    pub const IDENTITY: Self = Self { w: R::ONE, x: R::ZERO, y: R::ZERO, z: R::ZERO };

    /// The quaternion with these parts. The real part comes first.
    pub const fn new(w: R, x: R, y: R, z: R) -> Self {
        Self { w, x, y, z }
    }

    /// The quaternion with this real part and this vector part.
    pub fn from_parts(w: R, vector: Vec3<R>) -> Self {
        Self::new(w, vector[0], vector[1], vector[2])
    }

    /// The rotation by an angle in radians about an axis of any length, by the right-hand rule.
    ///
    /// # Panics
    /// An axis without a length is a fault in a kernel, and a panic on the host.
    pub fn from_axis_angle(axis: Vec3<R>, angle: R) -> Self {
        let length = axis.norm();
        assert!(
            length > R::ZERO && length.is_finite(),
            "the axis of a rotation has the length {length}: `from_rotation_vector` takes one that may be zero"
        );
        let (sin, cos) = (R::of(0.5) * angle).sin_cos();
        Self::from_parts(cos, axis * (sin / length))
    }

    /// The rotation about a vector by its length, such as an angular velocity times a time step. The vector may be zero.
    pub fn from_rotation_vector(vector: Vec3<R>) -> Self {
        let angle = vector.norm();
        let (sin, cos) = (R::of(0.5) * angle).sin_cos();
        Self::from_parts(cos, vector * (if angle == R::ZERO { R::of(0.5) } else { sin / angle }))
    }

    /// The vector part, `(x, y, z)`.
    pub fn vector(self) -> Vec3<R> {
        VecN([self.x, self.y, self.z])
    }

    /// The conjugate, which is the opposite rotation.
    pub fn conj(self) -> Self {
        Self::from_parts(self.w, -self.vector())
    }

    /// The square of the norm.
    pub fn norm_squared(self) -> R {
        self.w * self.w + self.vector().norm_squared()
    }

    /// The norm.
    pub fn norm(self) -> R {
        self.norm_squared().sqrt()
    }

    /// The multiple of norm 1, or NaN for zero. Call it now and then, since rounding makes the norm of products drift.
    pub fn normalized(self) -> Self {
        let norm = self.norm();
        Self::from_parts(self.w / norm, self.vector() / norm)
    }

    /// Rotates a vector, as `q v q.conj()` does. A quaternion whose norm is not 1 also scales it, by the square of that.
    pub fn rotate(self, vector: Vec3<R>) -> Vec3<R> {
        let axis = self.vector();
        let turn = axis.cross(vector) * R::of(2.0);
        vector * self.norm_squared() + turn * self.w + axis.cross(turn)
    }

    /// The matrix whose product with a vector does what [`rotate`](Self::rotate) does.
    pub fn to_matrix(self) -> Mat3<R> {
        let axis = self.vector();
        let twice = axis * R::of(2.0);
        let [x, y, z] = (twice * self.w).0;
        let diagonal = self.w * self.w - axis.norm_squared();
        Mat3::<R>::outer(twice, axis) + Mat3::<R>::new([[diagonal, -z, y], [z, diagonal, -x], [-y, x, diagonal]])
    }

    /// The nearest quaternion in another precision.
    pub fn cast<S: Real>(self) -> Quaternion<S> {
        Quaternion::from_parts(S::of(self.w.to_f64()), self.vector().cast::<S>())
    }
}

#[helper]
impl<R: Real> Mul for Quaternion<R> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let left = self.vector();
        let right = other.vector();
        Self::from_parts(self.w * other.w - left.dot(right), right * self.w + left * other.w + left.cross(right))
    }
}

#[helper]
impl<R: Real> Mul<R> for Quaternion<R> {
    type Output = Self;

    fn mul(self, factor: R) -> Self {
        Self::from_parts(self.w * factor, self.vector() * factor)
    }
}

#[helper]
impl<R: Real> Add for Quaternion<R> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_parts(self.w + other.w, self.vector() + other.vector())
    }
}

#[helper]
impl<R: Real> Sub for Quaternion<R> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_parts(self.w - other.w, self.vector() - other.vector())
    }
}

#[helper]
impl<R: Real> Neg for Quaternion<R> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::from_parts(-self.w, -self.vector())
    }
}

impl<R: Real> AddAssign for Quaternion<R> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<R: Real> SubAssign for Quaternion<R> {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl<R: Real> MulAssign for Quaternion<R> {
    fn mul_assign(&mut self, other: Self) {
        *self = *self * other;
    }
}
