//! Typed names of properties, and sets of them.

use super::aggregate::{Aggregate, HasProperty};
use super::data::{Data, Operand, Packer};
use super::emitter::Emitter;
use std::fmt;
use std::marker::PhantomData;

/// Names property `N` of `A`. `#[derive(Aggregate)]` makes one for each field: `Atom::V` for `v`.
///
/// The fields of a tuple are `Property::<_, 0>::new()` and so on.
pub struct Property<A, const N: usize>(PhantomData<fn() -> A>);

impl<A, const N: usize> Property<A, N> {
    /// The handle, which has no content but its type.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

impl<A, const N: usize> Clone for Property<A, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, const N: usize> Copy for Property<A, N> {}

impl<A: 'static, const N: usize> Operand for Property<A, N> {
    type Erased = Self;
}

// SAFETY: it is laid out as its one field.
unsafe impl<A: 'static, const N: usize> Data for Property<A, N> {
    const ALIGN: usize = 1;

    fn cuda_type(emitter: &mut Emitter) -> String {
        PhantomData::<fn() -> A>::cuda_type(emitter)
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        self.0.cuda_value(emitter)
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        self.0.pack(packer);
    }
}

/// Every property of an aggregate.
#[derive(Clone, Copy, Debug)]
pub struct All;

/// Some properties of `A`: one [`Property`], a tuple of them, or [`All`].
pub trait Properties<A: Aggregate>: Copy + sealed::Sealed {
    /// The type of the one property, the tuple of their types, or `A`.
    type Value: Aggregate;
    /// Their positions in `A`. Unless there is just one handle, they are the properties of `Value` in order.
    #[doc(hidden)]
    const POSITIONS: &'static [usize];
    #[doc(hidden)]
    const IS_ONE: bool = false;
    #[doc(hidden)]
    const MASK: u64 = {
        let (mut mask, mut k) = (0u64, 0);
        while k < Self::POSITIONS.len() {
            assert!(mask >> Self::POSITIONS[k] & 1 == 0, "a property is named twice");
            mask |= 1 << Self::POSITIONS[k];
            k += 1;
        }
        mask
    };
}

mod sealed {
    pub trait Sealed {}
}

const COUNTING: [usize; 64] = {
    let (mut numbers, mut k) = ([0; 64], 0);
    while k < 64 {
        numbers[k] = k;
        k += 1;
    }
    numbers
};

impl sealed::Sealed for All {}

impl<A: Aggregate> Properties<A> for All {
    type Value = A;
    const POSITIONS: &'static [usize] = COUNTING.split_at(A::PROPERTIES.len()).0;
}

impl<A, const N: usize> sealed::Sealed for Property<A, N> {}

impl<A: HasProperty<N>, const N: usize> Properties<A> for Property<A, N> {
    type Value = A::Value;
    const POSITIONS: &'static [usize] = &[N];
    const IS_ONE: bool = true;
}

macro_rules! tuples {
    ($(($($n:ident)*))*) => {$(
        impl<A, $(const $n: usize),*> sealed::Sealed for ($(Property<A, $n>,)*) {}

        impl<A: $(HasProperty<$n> +)*, $(const $n: usize),*> Properties<A> for ($(Property<A, $n>,)*) {
            type Value = ($(<A as HasProperty<$n>>::Value,)*);
            const POSITIONS: &'static [usize] = &[$($n),*];
        }
    )*};
}

tuples!((I) (I J) (I J K) (I J K L) (I J K L M) (I J K L M N) (I J K L M N O) (I J K L M N O P));

impl<A, const N: usize> fmt::Debug for Property<A, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Property({N})")
    }
}
