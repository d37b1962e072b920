//! The operators of kernels. Integers wrap, and division by zero is a fault.
//!
//! The traits of `std::ops` return a bare value, which does not say what C++ to call. So generated code calls these
//! counterparts, and `#[helper]` implements them for a user's operators.

use super::data::{Data, for_each_tuple};
use super::fault::fail;
use super::language::Comparable;
use super::reflect::{Call, Reflect};
use corpuscle_macros::helper;

/// An operator with two operands. `Op` is one of the markers in [`op`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply this operator to `{Self}` and `{Right}`",
    note = "convert one side with `as` or, if it is a vector, `.cast()`; or put `#[helper]` on the operator's impl",
    note = "if one side is a reference, write `*` before it"
)]
pub trait Binary<Op, Right>: Sized {
    /// The type of the result.
    type Output;

    /// The twin of the operator.
    fn apply(self, right: Right) -> Call<Self::Output, impl Reflect + use<Self, Op, Right>>;
}

/// An operator with one operand.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply this operator to `{Self}`",
    note = "put `#[helper]` on the operator's impl"
)]
pub trait Unary<Op>: Sized {
    /// The type of the result.
    type Output;

    /// The twin of the operator.
    fn apply(self) -> Call<Self::Output, impl Reflect + use<Self, Op>>;
}

/// A marker for each operator. It also stands for the template of that name in the prelude, which serves for scalars.
pub mod op {
    use crate::kernel::access::{Access, EVERY_PROPERTY};
    use crate::kernel::emitter::Emitter;
    use crate::kernel::reflect::Reflect;
    use std::any::TypeId;

    macro_rules! markers {
        ($($name:ident)*) => {$(
            #[doc = concat!("Stands for `std::ops::", stringify!($name), "`.")]
            pub struct $name;

            impl Reflect for $name {
                fn emit(_: &mut Emitter) -> String {
                    stringify!($name).into()
                }

                #[inline(always)]
                fn access(_: usize, _: TypeId) -> Access {
                    Access::NONE.read(EVERY_PROPERTY)
                }
            }
        )*};
    }

    markers!(Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not);
}

/// A contribution that has an opposite, as those of antisymmetric pair kernels must.
#[helper]
#[diagnostic::on_unimplemented(message = "`{Self}` has no opposite, so the kernel cannot be antisymmetric")]
pub trait Negate: Data + Copy {
    fn negate(self) -> Self;
}

/// The opposite of a contribution.
#[helper]
pub fn negate<T: Negate>(value: T) -> T {
    value.negate()
}

#[inline(always)]
fn nonzero<T: PartialEq + Default>(divisor: T) -> T {
    if divisor == T::default() {
        fail("division by zero");
    }
    divisor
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

macro_rules! shifts {
    ($ty:ty, by $($count:ty)*) => {$(
        binary!($ty, $count, |a, b| Shl => a.wrapping_shl(b as u32), Shr => a.wrapping_shr(b as u32));
    )*};
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        binary!($ty, $ty, |a, b| Add => a.wrapping_add(b), Sub => a.wrapping_sub(b), Mul => a.wrapping_mul(b));
        binary!($ty, $ty, |a, b| Div => a.wrapping_div(nonzero(b)), Rem => a.wrapping_rem(nonzero(b)));
        binary!($ty, $ty, |a, b| BitAnd => a & b, BitOr => a | b, BitXor => a ^ b);
        unary!($ty, |a| Not => !a);
        shifts!($ty, by u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
        impl Comparable for $ty {}
    )*};
}

macro_rules! floats {
    ($($ty:ty)*) => {$(
        binary!($ty, $ty, |a, b| Add => a + b, Sub => a - b, Mul => a * b, Div => a / b, Rem => a % b);
        impl Comparable for $ty {}
    )*};
}

macro_rules! signed {
    ($($ty:ty)*, |$a:ident| $opposite:expr) => {$(
        unary!($ty, |$a| Neg => $opposite);

        #[helper]
        impl Negate for $ty {
            fn negate(self) -> Self {
                -self
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
floats!(f32 f64);
signed!(i8 i16 i32 i64 isize, |a| a.wrapping_neg());
signed!(f32 f64, |a| -a);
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

macro_rules! negate_tuple {
    ($($member:ident $position:tt)*) => {
        #[helper]
        impl<$($member: Negate),*> Negate for ($($member,)*) {
            fn negate(self) -> Self {
                ($(self.$position.negate(),)*)
            }
        }
    };
}

for_each_tuple!(negate_tuple);

/// A second right operand for every operator. If there were only one, rustc would infer it, and then report a mismatch in
/// generated code in place of the advice on [`Binary`].
pub struct Decoy;

macro_rules! decoys {
    ($($ty:ty)*) => {$(
        impl<Op> Binary<Op, Decoy> for $ty {
            type Output = Decoy;

            fn apply(self, decoy: Decoy) -> Call<Decoy, impl Reflect> {
                Call::<_, op::Add>::of(decoy)
            }
        }
    )*};
}

decoys!(f32 f64 u32 i32 u64 i64 usize);
