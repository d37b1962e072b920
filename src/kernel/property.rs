//! Typed names of properties, and sets of them.

use super::aggregate::{Aggregate, HasProperty};
use std::fmt;
use std::marker::PhantomData;

/// Names property `N` of `A`. `#[derive(Aggregate)]` makes one for each field: `Atom::V` for `v`.
///
/// The fields of a tuple are `Property::<_, 0>::new()` and so on.
///
/// ```
/// use corpuscle::{Aggregate, Property, Vector};
///
/// #[derive(Aggregate)]
/// struct Ion { mass: f64, charge: i8 }
///
/// let ions = Vector::from(vec![Ion { mass: 23.0, charge: 1 }, Ion { mass: 35.5, charge: -1 }]);
/// assert_eq!(ions.column(Ion::CHARGE)?, [1, -1]);
///
/// let pairs = Vector::from(vec![(7_u32, 0.5)]);
/// assert_eq!(pairs.column(Property::<_, 0>::new())?, [7]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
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

impl<A, const N: usize> fmt::Debug for Property<A, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Property({N})")
    }
}

/// Every property of an aggregate.
///
/// ```
/// use corpuscle::{All, Side, Vector};
///
/// let mut pairs = Vector::from(vec![(7_u32, 0.5)]);
/// pairs.host_to_device(All, ..)?;
/// assert!(pairs.is_current(Side::Device, All));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct All;

/// Some properties of `A`: one [`Property`], a tuple of them, [`All`], or `()` for none.
///
/// ```
/// use corpuscle::{Aggregate, All, Vector, View};
///
/// #[derive(Aggregate)]
/// struct Ion { mass: f64, charge: i8, kind: u32 }
///
/// let ions = Vector::from(vec![Ion { mass: 23.0, charge: 1, kind: 0 }]);
/// let one: &View<f64> = &*ions.to_kernel(Ion::MASS)?;
/// let two: &View<(i8, f64)> = &*ions.to_kernel((Ion::CHARGE, Ion::MASS))?;
/// let all: &View<Ion> = &*ions.to_kernel(All)?;
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub trait Properties<A: Aggregate>: Copy + sealed::Sealed + 'static {
    /// The type of the one property, the tuple of their types, or `A`.
    type Value: Aggregate;

    /// Their positions in `A`.
    #[doc(hidden)]
    const POSITIONS: &'static [usize];

    /// Whether this is a lone handle, whose one column holds all of `Value`. Otherwise each position is that of one
    /// property of `Value`.
    #[doc(hidden)]
    const IS_ONE: bool = false;

    /// Has the bit of each position.
    #[doc(hidden)]
    const MASK: u64 = {
        let mut mask = 0u64;
        let mut k = 0;
        while k < Self::POSITIONS.len() {
            let bit = 1 << Self::POSITIONS[k];
            assert!(mask & bit == 0, "a property is named twice");
            mask |= bit;
            k += 1;
        }
        mask
    };
}

mod sealed {
    pub trait Sealed {}
}

/// A mask has one bit for each property.
const MOST_PROPERTIES: usize = u64::BITS as usize;

/// The numbers 0, 1, 2 and so on.
const EVERY_POSITION: [usize; MOST_PROPERTIES] = {
    let mut positions = [0; MOST_PROPERTIES];
    let mut k = 0;
    while k < MOST_PROPERTIES {
        positions[k] = k;
        k += 1;
    }
    positions
};

impl sealed::Sealed for All {}

impl<A: Aggregate> Properties<A> for All {
    type Value = A;
    const POSITIONS: &'static [usize] = EVERY_POSITION.split_at(A::PROPERTIES.len()).0;
}

impl<A, const N: usize> sealed::Sealed for Property<A, N> {}

impl<A: HasProperty<N>, const N: usize> Properties<A> for Property<A, N> {
    type Value = A::Value;
    const POSITIONS: &'static [usize] = &[N];
    const IS_ONE: bool = true;
}

impl sealed::Sealed for () {}

impl<A: Aggregate> Properties<A> for () {
    type Value = ();
    const POSITIONS: &'static [usize] = &[];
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
