//! Small vectors.

use super::real::Real;
use crate::kernel::language::At;
use crate::kernel::operators::{Binary, Decoy, Negate, op};
use crate::kernel::reduce::Reduce;
use crate::kernel::reflect::{Call, Reflect};
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::ops::{Add, AddAssign, Div, DivAssign, Index, IndexMut, Mul, MulAssign, Neg, Sub, SubAssign};

/// A vector of `D` reals. Index it for a component.
///
/// ```
/// use corpuscle::Vec3;
///
/// let v = Vec3::new(3.0, 0.0, 4.0);
/// assert_eq!((v * 2.0 - v).norm(), 5.0);
/// assert_eq!(v[2], 4.0);
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[indexable]
pub struct VecN<R, const D: usize>(pub [R; D]);

/// A vector in the plane.
pub type Vec2<R = f64> = VecN<R, 2>;
/// A vector in space.
pub type Vec3<R = f64> = VecN<R, 3>;

#[helper]
impl<R: Real, const D: usize> VecN<R, D> {
    /// The vector of zeros.
    pub const ZERO: Self = Self([R::ZERO; D]);

    /// The vector whose components all equal `value`.
    pub const fn splat(value: R) -> Self {
        Self([value; D])
    }

    /// The scalar product, added up from the first component on.
    pub fn dot(self, other: Self) -> R {
        let mut sum = self[0] * other[0];
        for axis in 1..D {
            sum += self[axis] * other[axis];
        }
        sum
    }

    /// The square of the length.
    pub fn norm_squared(self) -> R {
        self.dot(self)
    }

    /// The length.
    pub fn norm(self) -> R {
        self.norm_squared().sqrt()
    }

    /// The vector of length 1 in the same direction.
    pub fn normalized(self) -> Self {
        self / self.norm()
    }

    /// The nearest vector in another precision.
    ///
    /// ```
    /// use corpuscle::Vec2;
    ///
    /// let single: Vec2<f32> = Vec2::new(0.1_f64, 2.0).cast();
    /// assert_eq!(single, Vec2::new(0.1, 2.0));
    /// ```
    pub fn cast<S: Real>(self) -> VecN<S, D> {
        let mut result = VecN::<S, D>::ZERO;
        for axis in 0..D {
            result[axis] = S::of(self[axis].to_f64());
        }
        result
    }
}

#[helper]
impl<R: Real> VecN<R, 2> {
    /// The vector with these components.
    pub const fn new(x: R, y: R) -> Self {
        Self([x, y])
    }

    /// The component `[0]`.
    pub fn x(self) -> R {
        self[0]
    }

    /// The component `[1]`.
    pub fn y(self) -> R {
        self[1]
    }
}

#[helper]
impl<R: Real> VecN<R, 3> {
    /// The vector with these components.
    pub const fn new(x: R, y: R, z: R) -> Self {
        Self([x, y, z])
    }

    /// The component `[0]`.
    pub fn x(self) -> R {
        self[0]
    }

    /// The component `[1]`.
    pub fn y(self) -> R {
        self[1]
    }

    /// The component `[2]`.
    pub fn z(self) -> R {
        self[2]
    }

    /// The vector product.
    pub fn cross(self, other: Self) -> Self {
        let [ax, ay, az] = self.0;
        let [bx, by, bz] = other.0;
        Self([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    }
}

/// Implements an operator that works on each axis by itself, and its form that assigns.
macro_rules! operator {
    (
        $name:ident::$method:ident,
        $assign:ident::$assign_method:ident,
        ($other:ident: $right:ty) => component[$axis:ident] $sign:tt $operand:expr
    ) => {
        #[helper]
        impl<R: Real, const D: usize> $name<$right> for VecN<R, D> {
            type Output = Self;

            fn $method(mut self, $other: $right) -> Self {
                for $axis in 0..D {
                    self[$axis] = self[$axis] $sign $operand;
                }
                self
            }
        }

        impl<R: Real, const D: usize> $assign<$right> for VecN<R, D> {
            #[inline(always)]
            fn $assign_method(&mut self, other: $right) {
                *self = *self $sign other;
            }
        }
    };
}

operator!(Add::add, AddAssign::add_assign, (other: VecN<R, D>) => component[axis] + other[axis]);
operator!(Sub::sub, SubAssign::sub_assign, (other: VecN<R, D>) => component[axis] - other[axis]);
operator!(Mul::mul, MulAssign::mul_assign, (factor: R) => component[axis] * factor);
operator!(Div::div, DivAssign::div_assign, (divisor: R) => component[axis] / divisor);

impl<Op, R: Real, const D: usize> Binary<Op, Decoy> for VecN<R, D> {
    type Output = Decoy;

    fn apply(self, decoy: Decoy) -> Call<Decoy, impl Reflect> {
        Call::<_, op::Add>::of(decoy)
    }
}

macro_rules! scalar_first {
    ($($ty:ident)*) => {$(
        #[helper]
        impl<const D: usize> Mul<VecN<$ty, D>> for $ty {
            type Output = VecN<$ty, D>;

            fn mul(self, vector: VecN<$ty, D>) -> VecN<$ty, D> {
                vector * self
            }
        }
    )*};
}

scalar_first!(f32 f64);

#[helper]
impl<R: Real, const D: usize> Neg for VecN<R, D> {
    type Output = Self;

    fn neg(mut self) -> Self {
        for axis in 0..D {
            self[axis] = -self[axis];
        }
        self
    }
}

#[helper]
impl<R: Real, const D: usize> Negate for VecN<R, D> {
    fn negate(self) -> Self {
        -self
    }
}

#[helper]
impl<R: Real, const D: usize> Reduce for VecN<R, D> {
    const IS_BUILT_IN: bool = true;

    const SUMS: fn(&mut dyn FnMut(bool)) = <[R; D]>::SUMS;

    fn identity() -> Self {
        Self::ZERO
    }

    fn combine(self, other: Self) -> Self {
        self + other
    }
}

macro_rules! indices {
    ($($index:ty)*) => {$(
        impl<R, const D: usize> Index<$index> for VecN<R, D> {
            type Output = R;

            #[inline(always)]
            fn index(&self, axis: $index) -> &R {
                &self.0[axis]
            }
        }

        impl<R, const D: usize> IndexMut<$index> for VecN<R, D> {
            #[inline(always)]
            fn index_mut(&mut self, axis: $index) -> &mut R {
                &mut self.0[axis]
            }
        }
    )*};
}

indices!(usize At);

impl<R: Real, const D: usize> Default for VecN<R, D> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<R, const D: usize> From<[R; D]> for VecN<R, D> {
    fn from(components: [R; D]) -> Self {
        Self(components)
    }
}

impl<R: Serialize, const D: usize> Serialize for VecN<R, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de, R: Deserialize<'de>, const D: usize> Deserialize<'de> for VecN<R, D> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        match Vec::deserialize(deserializer)?.try_into() {
            Ok(components) => Ok(Self(components)),
            Err(found) => Err(de::Error::invalid_length(found.len(), &format!("{D} components").as_str())),
        }
    }
}
