//! The operators of kernels. Integers wrap, and division by zero is a fault.

use super::access::Access;
use super::data::Data;
use super::emitter::Emitter;
use super::fault::fail;
use super::language::Comparable;
use super::reflect::{Call, Reflect};
use crate::helper;
use std::any::TypeId;

#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply this operator to `{Self}` and `{Right}`",
    note = "convert one side with `as` or, if it is a vector, `.cast()`; or put `#[helper]` on the operator's impl"
)]
pub trait Binary<Op, Right>: Sized {
    type Output;
    fn apply(self, right: Right) -> Call<Self::Output, impl Reflect + use<Self, Op, Right>>;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply this operator to `{Self}`",
    note = "put `#[helper]` on the operator's impl"
)]
pub trait Unary<Op>: Sized {
    type Output;
    fn apply(self) -> Call<Self::Output, impl Reflect + use<Self, Op>>;
}

/// Each operator is also the marker of its template in the prelude.
pub mod op {
    use super::{Access, Emitter, Reflect, TypeId};

    macro_rules! operators {
        ($($name:ident)*) => {$(
            pub struct $name;

            impl Reflect for $name {
                fn emit(_: &mut Emitter) -> String {
                    stringify!($name).into()
                }

                #[inline(always)]
                fn access(_: usize, _: TypeId) -> Access {
                    Access::NONE.read(!0)
                }
            }
        )*};
    }

    operators!(Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not);
}

macro_rules! binary {
    ($ty:ty, $right:ty, |$a:ident, $b:ident| $($op:ident => $result:expr),*) => {$(
        impl Binary<op::$op, $right> for $ty {
            type Output = Self;

            #[inline(always)]
            fn apply(self, $b: $right) -> Call<Self, impl Reflect + use<>> {
                let $a = self;
                Call::<_, op::$op>::of($result)
            }
        }
    )*};
}

/// With only one impl of an operator, rustc would report a mismatch in generated code, and not `Binary`'s advice.
pub struct Decoy;

macro_rules! decoys {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<Op, $($generics)*> Binary<Op, Decoy> for $ty {
            type Output = Decoy;

            fn apply(self, decoy: Decoy) -> Call<Decoy, impl Reflect> {
                Call::<_, op::Add>::of(decoy)
            }
        }
    )*};
}

macro_rules! unary {
    ($ty:ty, |$a:ident| $op:ident => $result:expr) => {
        impl Unary<op::$op> for $ty {
            type Output = Self;

            #[inline(always)]
            fn apply(self) -> Call<Self, impl Reflect + use<>> {
                let $a = self;
                Call::<_, op::$op>::of($result)
            }
        }
    };
}

#[inline(always)]
pub(crate) fn divisor<T: PartialEq + Default>(value: T) -> T {
    if value == T::default() {
        fail("division by zero", 0, 0);
    }
    value
}

/// The opposite of a contribution, for antisymmetric pair kernels.
#[helper]
#[diagnostic::on_unimplemented(message = "`{Self}` has no opposite, so the kernel cannot be antisymmetric")]
pub trait Negate: Data + Copy {
    fn negate(self) -> Self;
}

#[helper]
pub fn negate<T: Negate>(value: T) -> T {
    value.negate()
}

macro_rules! signed {
    ($($ty:ty: |$a:ident| $result:expr),*) => {$(
        unary!($ty, |$a| Neg => $result);

        #[helper]
        impl Negate for $ty {
            fn negate(self) -> Self {
                -self
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        binary!($ty, $ty, |a, b| Add => a.wrapping_add(b), Sub => a.wrapping_sub(b), Mul => a.wrapping_mul(b));
        binary!($ty, $ty, |a, b| Div => a.wrapping_div(divisor(b)), Rem => a.wrapping_rem(divisor(b)));
        binary!($ty, $ty, |a, b| BitAnd => a & b, BitOr => a | b, BitXor => a ^ b);
        unary!($ty, |a| Not => !a);
        integers!(@shifts $ty: u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
        impl Comparable for $ty {}
    )*};
    (@shifts $ty:ty: $($by:ty)*) => {$(
        binary!($ty, $by, |a, b| Shl => a.wrapping_shl(b as u32), Shr => a.wrapping_shr(b as u32));
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        binary!($ty, $ty, |a, b| Add => a + b, Sub => a - b, Mul => a * b, Div => a / b, Rem => a % b);
        signed!($ty: |a| -a);
        impl Comparable for $ty {}
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
floats!(f32 f64);
decoys!([] f32, [] f64, [] u32, [] i32, [] u64, [] i64, [] usize, [R: crate::Real, const D: usize] crate::VecN<R, D>);
signed!(i8: |a| a.wrapping_neg(), i16: |a| a.wrapping_neg(), i32: |a| a.wrapping_neg());
signed!(i64: |a| a.wrapping_neg(), isize: |a| a.wrapping_neg());
binary!(bool, bool, |a, b| BitAnd => a & b, BitOr => a | b, BitXor => a ^ b);
unary!(bool, |a| Not => !a);

#[helper]
impl<T: Negate, const N: usize> Negate for [T; N] {
    fn negate(mut self) -> Self {
        for k in 0..N {
            self[k] = self[k].negate();
        }
        self
    }
}
