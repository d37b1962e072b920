//! The operators of matrices, and the other traits that they implement.

use super::MatN;
use crate::kernel::language::At;
use crate::kernel::operators::{Binary, Decoy, Negate, op};
use crate::kernel::reduce::Reduce;
use crate::kernel::reflect::{Call, Reflect};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::helper;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ops::{Add, AddAssign, Div, DivAssign, Index, IndexMut, Mul, MulAssign, Neg, Sub, SubAssign};

/// Implements an operator that works on each row by itself, and its form that assigns.
macro_rules! operator {
    (
        $name:ident::$method:ident,
        $assign:ident::$assign_method:ident,
        ($other:ident: $right:ty) => row[$i:ident] $sign:tt $operand:expr
    ) => {
        #[helper]
        impl<R: Real, const M: usize, const N: usize> $name<$right> for MatN<R, M, N> {
            type Output = Self;

            fn $method(mut self, $other: $right) -> Self {
                for $i in 0..M {
                    self[$i] = self[$i] $sign $operand;
                }
                self
            }
        }

        impl<R: Real, const M: usize, const N: usize> $assign<$right> for MatN<R, M, N> {
            #[inline(always)]
            fn $assign_method(&mut self, other: $right) {
                *self = *self $sign other;
            }
        }
    };
}

operator!(Add::add, AddAssign::add_assign, (other: MatN<R, M, N>) => row[i] + other[i]);
operator!(Sub::sub, SubAssign::sub_assign, (other: MatN<R, M, N>) => row[i] - other[i]);
operator!(Mul::mul, MulAssign::mul_assign, (factor: R) => row[i] * factor);
operator!(Div::div, DivAssign::div_assign, (divisor: R) => row[i] / divisor);

#[helper]
impl<R: Real, const M: usize, const N: usize> Mul<VecN<R, N>> for MatN<R, M, N> {
    type Output = VecN<R, M>;

    fn mul(self, vector: VecN<R, N>) -> VecN<R, M> {
        let mut product = VecN::<R, M>::ZERO;
        for i in 0..M {
            product[i] = self[i].dot(vector);
        }
        product
    }
}

#[helper]
impl<R: Real, const M: usize, const K: usize, const N: usize> Mul<MatN<R, K, N>> for MatN<R, M, K> {
    type Output = MatN<R, M, N>;

    fn mul(self, other: MatN<R, K, N>) -> MatN<R, M, N> {
        let mut product = MatN::<R, M, N>::ZERO;
        for i in 0..M {
            product[i] = other[0] * self[i][0];
            for k in 1..K {
                product[i] += other[k] * self[i][k];
            }
        }
        product
    }
}

impl<R: Real, const M: usize, const N: usize> MulAssign<MatN<R, N, N>> for MatN<R, M, N> {
    #[inline(always)]
    fn mul_assign(&mut self, other: MatN<R, N, N>) {
        *self = *self * other;
    }
}

impl<Op, R: Real, const M: usize, const N: usize> Binary<Op, Decoy> for MatN<R, M, N> {
    type Output = Decoy;

    fn apply(self, decoy: Decoy) -> Call<Decoy, impl Reflect> {
        Call::<_, op::Add>::of(decoy)
    }
}

macro_rules! scalar_first {
    ($($ty:ident)*) => {$(
        #[helper]
        impl<const M: usize, const N: usize> Mul<MatN<$ty, M, N>> for $ty {
            type Output = MatN<$ty, M, N>;

            fn mul(self, matrix: MatN<$ty, M, N>) -> MatN<$ty, M, N> {
                matrix * self
            }
        }
    )*};
}

scalar_first!(f32 f64);

#[helper]
impl<R: Real, const M: usize, const N: usize> Neg for MatN<R, M, N> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.negate())
    }
}

#[helper]
impl<R: Real, const M: usize, const N: usize> Negate for MatN<R, M, N> {
    fn negate(self) -> Self {
        -self
    }
}

#[helper]
impl<R: Real, const M: usize, const N: usize> Reduce for MatN<R, M, N> {
    const IS_BUILT_IN: bool = true;

    const SUMS: fn(&mut dyn FnMut(bool)) = <[[R; N]; M]>::SUMS;

    fn identity() -> Self {
        Self::ZERO
    }

    fn combine(self, other: Self) -> Self {
        self + other
    }
}

macro_rules! indices {
    ($($index:ty)*) => {$(
        impl<R, const M: usize, const N: usize> Index<$index> for MatN<R, M, N> {
            type Output = VecN<R, N>;

            #[inline(always)]
            fn index(&self, row: $index) -> &VecN<R, N> {
                &self.0[row]
            }
        }

        impl<R, const M: usize, const N: usize> IndexMut<$index> for MatN<R, M, N> {
            #[inline(always)]
            fn index_mut(&mut self, row: $index) -> &mut VecN<R, N> {
                &mut self.0[row]
            }
        }
    )*};
}

indices!(usize At);

impl<R: Real, const M: usize, const N: usize> Default for MatN<R, M, N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<R, const M: usize, const N: usize> From<[[R; N]; M]> for MatN<R, M, N> {
    fn from(rows: [[R; N]; M]) -> Self {
        Self(rows.map(VecN))
    }
}

impl<R: Serialize, const M: usize, const N: usize> Serialize for MatN<R, M, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de, R: Deserialize<'de>, const M: usize, const N: usize> Deserialize<'de> for MatN<R, M, N> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        // A vector of rows checks their number.
        VecN::deserialize(deserializer).map(|VecN(rows)| Self(rows))
    }
}
