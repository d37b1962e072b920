//! References in kernels: the types that stand for them in slots, and the operators that Rust has for them.

#![allow(unsafe_code)]

use super::access::Access;
use super::data::{Data, Operand};
use super::emitter::Emitter;
use super::language::Comparable;
use super::operators::{Binary, Unary, op};
use super::packer::Packer;
use super::reflect::{Call, Reflect};
use std::any::TypeId;
use std::convert::Infallible;
use std::marker::PhantomData;

/// Stands for `&T` and `&mut T`, which are one type in C++. `WORDS` is its size there.
pub struct Reference<T, const WORDS: usize = 1>(Infallible, PhantomData<T>);

/// Stands for `[T]`.
pub struct Slice<T>(Infallible, PhantomData<T>);

/// Stands for `&[T]` and `&mut [T]`.
pub type SliceReference<T> = Reference<Slice<T>, 2>;

impl<T: Operand> Operand for &T {
    type Erased = Reference<T::Erased>;
}

impl<T: Operand> Operand for &mut T {
    type Erased = Reference<T::Erased>;
}

impl<T: Data> Operand for [T] {
    type Erased = Slice<T>;
}

impl<T: Data> Operand for &[T] {
    type Erased = SliceReference<T>;
}

impl<T: Data> Operand for &mut [T] {
    type Erased = SliceReference<T>;
}

impl<T: Data, const WORDS: usize> Operand for Reference<T, WORDS> {
    type Erased = Self;
}

// SAFETY: a `ref` is a pointer, with a length after it for a slice. No value of this type exists.
unsafe impl<T: Data, const WORDS: usize> Data for Reference<T, WORDS> {
    const ALIGN: usize = 8;
    const SIZE: usize = 8 * WORDS;
    const HAS_REFERENCE: bool = true;
    const MOST_ITEMS: Option<u64> = T::MOST_ITEMS;

    fn cuda_type(emitter: &mut Emitter) -> String {
        format!("ref<{}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        match self.0 {}
    }

    fn pack(&self, _: &mut Packer<'_>) {
        match self.0 {}
    }
}

impl<T: Data> Operand for Slice<T> {
    type Erased = Self;
}

// SAFETY: a `slice` is a pointer and a length. No value of this type exists.
unsafe impl<T: Data> Data for Slice<T> {
    const ALIGN: usize = 8;
    const SIZE: usize = 16;

    fn cuda_type(emitter: &mut Emitter) -> String {
        format!("corpuscle::slice<{}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        match self.0 {}
    }

    fn pack(&self, _: &mut Packer<'_>) {
        match self.0 {}
    }
}

impl<T: Comparable> Comparable for &T {}

/// Stands for an operator that is applied to the targets of its operands.
pub struct OnTargets<Op>(PhantomData<Op>);

impl<Op: Reflect> Reflect for OnTargets<Op> {
    fn emit(emitter: &mut Emitter) -> String {
        format!("[](auto... operands) {{ return {}(base(operands)...); }}", Op::emit(emitter))
    }

    #[inline(always)]
    fn access(position: usize, asked: TypeId) -> Access {
        Op::access(position, asked)
    }
}

/// An operator whose two operands have one type. With impls for the shifts too, `1 << &x` would get the type of `x`.
pub trait OnEqualTypes: Reflect {}

macro_rules! on_equal_types {
    ($($name:ident)*) => {$(
        impl OnEqualTypes for op::$name {}
    )*};
}

on_equal_types!(Add Sub Mul Div Rem BitAnd BitOr BitXor);

macro_rules! binary {
    ($ty:ty: $left:ty, $right:ty, |$a:ident, $b:ident| $first:expr, $second:expr) => {
        #[allow(refining_impl_trait)]
        impl<Op: OnEqualTypes> Binary<Op, $right> for $left
        where
            $ty: Binary<Op, $ty, Output = $ty>,
        {
            type Output = $ty;

            #[inline(always)]
            fn apply(self, $b: $right) -> Call<$ty, OnTargets<Op>> {
                let $a = self;
                Call::of(<$ty as Binary<Op, $ty>>::apply($first, $second).value)
            }
        }
    };
}

macro_rules! operators {
    ($($ty:ty)*) => {$(
        binary!($ty: &$ty, $ty, |a, b| *a, b);
        binary!($ty: $ty, &$ty, |a, b| a, *b);
        binary!($ty: &$ty, &$ty, |a, b| *a, *b);

        #[allow(refining_impl_trait)]
        impl<Op: Reflect> Unary<Op> for &$ty
        where
            $ty: Unary<Op, Output = $ty>,
        {
            type Output = $ty;

            #[inline(always)]
            fn apply(self) -> Call<$ty, OnTargets<Op>> {
                Call::of(<$ty as Unary<Op>>::apply(*self).value)
            }
        }
    )*};
}

operators!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);
