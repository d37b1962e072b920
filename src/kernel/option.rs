//! `Option` in kernels.
//!
//! Its twins are written by hand. Those of `#[helper]` name their type parameters in their markers, and here one may be
//! a reference, whose lifetime a slot cannot hold.

#![allow(unsafe_code)]

use super::access::{Access, EVERY_PROPERTY};
use super::data::{Data, Operand, size_of_record};
use super::emitter::{Definition, Emitter, Parameter, Receiver};
use super::fault::{fail, fail_with};
use super::format::Text;
use super::language::Comparable;
use super::packer::Packer;
use super::reflect::{Call, Reflect};
use std::any::TypeId;
use std::marker::PhantomData;

impl<T: Operand> Operand for Option<T> {
    type Erased = Option<T::Erased>;
}

// SAFETY: an `option` is a struct of the value and a `bool`.
unsafe impl<T: Data> Data for Option<T> {
    const ALIGN: usize = T::ALIGN;
    const SIZE: usize = size_of_record(&[(T::ALIGN, T::SIZE), (bool::ALIGN, bool::SIZE)]);
    const HAS_REFERENCE: bool = T::HAS_REFERENCE;
    const MOST_ITEMS: Option<u64> = Some(1);

    fn cuda_type(emitter: &mut Emitter) -> String {
        format!("corpuscle::option<{}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        let value = self.as_ref().map_or("{}".into(), |value| value.cuda_value(emitter));
        emitter.braced::<Self>(&[value, self.is_none().to_string()])
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.record::<Self>(false, |packer| {
            match self {
                Some(value) => value.pack(packer),
                None => (0..T::SIZE).for_each(|_| 0_u8.pack(packer)),
            }
            self.is_none().pack(packer);
        });
    }

    #[inline(always)]
    unsafe fn enter_kernel(&mut self) {
        if let Some(value) = self {
            // SAFETY: the caller's promise.
            unsafe { value.enter_kernel() }
        }
    }

    #[inline(always)]
    fn check_views_are_lent(&self) {
        if let Some(value) = self {
            value.check_views_are_lent();
        }
    }
}

/// What the pattern `None` can be: that of an `Option`, or a variant of a user's enum.
pub trait NonePattern {}

impl<T: Comparable> NonePattern for T {}
impl NonePattern for Option<()> {}

/// Settles the type of a `None` that is taken out of its pattern.
pub const fn none_pattern<T: NonePattern>(none: T) -> T {
    none
}

/// The twins of the methods of `Option`.
#[allow(missing_docs)]
pub trait OptionMethods<T: Operand> {
    fn is_some_as_helper(&self) -> Call<bool, IsSome<T::Erased>>;
    fn is_none_as_helper(&self) -> Call<bool, IsNone<T::Erased>>;
    fn unwrap_as_helper(self) -> Call<T, Unwrap<T::Erased>>;
    fn expect_as_helper(self, message: Text) -> Call<T, Expect<T::Erased>>;
    fn unwrap_or_as_helper(self, otherwise: T) -> Call<T, UnwrapOr<T::Erased>>;
}

impl<T: Operand> OptionMethods<T> for Option<T> {
    #[inline(always)]
    fn is_some_as_helper(&self) -> Call<bool, IsSome<T::Erased>> {
        Call::of(self.is_some())
    }

    #[inline(always)]
    fn is_none_as_helper(&self) -> Call<bool, IsNone<T::Erased>> {
        Call::of(self.is_none())
    }

    #[inline(always)]
    fn unwrap_as_helper(self) -> Call<T, Unwrap<T::Erased>> {
        let Some(value) = self else { fail("`unwrap` was called on `None`") };
        Call::of(value)
    }

    #[inline(always)]
    fn expect_as_helper(self, message: Text) -> Call<T, Expect<T::Erased>> {
        let Some(value) = self else { fail_with(message.0, &[]) };
        Call::of(value)
    }

    #[inline(always)]
    fn unwrap_or_as_helper(self, otherwise: T) -> Call<T, UnwrapOr<T::Erased>> {
        Call::of(self.unwrap_or(otherwise))
    }
}

fn parameter<T: Data>(name: &'static str) -> Parameter {
    Parameter { ty: T::cuda_type, name, is_mutable: false }
}

/// Each line has the marker of a method, its parameters after `self`, its result and its C++.
macro_rules! markers {
    ($($marker:ident($($name:ident: $ty:ty)?) -> $output:ty = $body:literal;)*) => {$(
        /// Stands for a method of `Option<T>`.
        pub struct $marker<T>(PhantomData<T>);

        impl<T: Data> Reflect for $marker<T> {
            fn emit(emitter: &mut Emitter) -> String {
                let definition = Definition {
                    name: stringify!($marker),
                    receiver: Receiver::Read,
                    output: <$output>::cuda_type,
                    parameters: &[parameter::<Option<T>>("self") $(, parameter::<$ty>(stringify!($name)))?],
                    body: $body,
                    facts: &[],
                };
                emitter.function(TypeId::of::<Self>(), &definition)
            }

            #[inline(always)]
            fn access(_: usize, _: TypeId) -> Access {
                let read = Access::NONE.read(EVERY_PROPERTY);
                if T::HAS_REFERENCE { read.through_references() } else { read }
            }
        }
    )*};
}

markers! {
    IsSome() -> bool = "return !self.is_none;";
    IsNone() -> bool = "return self.is_none;";
    Unwrap() -> T = "if (self.is_none) fail(\"`unwrap` was called on `None`\"); return self.m_0;";
    Expect(message: Text) -> T = "if (self.is_none) fail_with<0>(message, {}); return self.m_0;";
    UnwrapOr(otherwise: T) -> T = "if (self.is_none) return otherwise; return self.m_0;";
}
