//! Writes to any element of a vector from a kernel.

use super::view::ViewBounds;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::{Number, helper};
use corpuscle_macros::Data;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A number of 32 or 64 bits.
///
/// # Safety
/// Only this crate may implement it.
#[helper]
pub unsafe trait AtomicNumber: Number {
    /// Stores `new` if the bits are those of `expected`. Returns the old value, and whether it did.
    #[doc(hidden)]
    unsafe fn exchange_if(values: Raw<Self>, index: usize, expected: Self, new: Self) -> (Self, bool);
    #[doc(hidden)]
    unsafe fn fetch_add(values: Raw<Self>, index: usize, value: Self) -> Self;
}

macro_rules! numbers {
    ($($ty:ident $cell:ident $bits:ident $add:literal;)*) => {$(
        // SAFETY: the cell has the number's size.
        #[helper]
        unsafe impl AtomicNumber for $ty {
            #[unsafe_cuda("typedef word<decltype(expected)> Bits;
                Bits old = atomicCAS((Bits*)values.m_planes.m_base + index, same_bits<Bits>(expected), same_bits<Bits>(value));
                return {same_bits<decltype(expected)>(old), old == same_bits<Bits>(expected)};")]
            unsafe fn exchange_if(values: Raw<Self>, index: usize, expected: Self, value: Self) -> (Self, bool) {
                let [expected, value] = [expected, value].map(|number| $bits::from_ne_bytes(number.to_ne_bytes()));
                let outcome = $cell::from_ptr(values.planes.pointer(index)).compare_exchange(expected, value, Relaxed, Relaxed);
                (Self::from_ne_bytes(outcome.unwrap_or_else(|old| old).to_ne_bytes()), outcome.is_ok())
            }

            #[unsafe_cuda($add)]
            unsafe fn fetch_add(values: Raw<Self>, index: usize, value: Self) -> Self {
                let number = |bits: $bits| Self::from_ne_bytes(bits.to_ne_bytes());
                let add = |old| Some($bits::from_ne_bytes(crate::Reduce::combine(number(old), value).to_ne_bytes()));
                number($cell::from_ptr(values.planes.pointer(index)).fetch_update(Relaxed, Relaxed, add).unwrap_or(0))
            }
        }
    )*};
}

numbers! {
    u32 AtomicU32 u32 "return atomicAdd((u32*)values.m_planes.m_base + index, value);";
    i32 AtomicU32 u32 "return atomicAdd((i32*)values.m_planes.m_base + index, value);";
    f32 AtomicU32 u32 "return atomicAdd((f32*)values.m_planes.m_base + index, value);";
    u64 AtomicU64 u64 "return atomicAdd((u64*)values.m_planes.m_base + index, value);";
    usize AtomicU64 u64 "return atomicAdd((u64*)values.m_planes.m_base + index, value);";
    i64 AtomicU64 u64 "return atomicAdd((u64*)values.m_planes.m_base + index, u64(value));";
    f64 AtomicU64 u64 "return atomicAdd((f64*)values.m_planes.m_base + index, value);";
}

/// Numbers that every call of a kernel may change, taken as `&Atomic<T>`.
///
/// [`Vector::to_atomic`](crate::Vector::to_atomic) lends one. Each method returns the value from before, and an index
/// out of bounds is a fault. Calls come in any order, so sums of floats differ in their last bits from run to run.
#[derive(Data)]
pub struct Atomic<T: AtomicNumber> {
    values: Raw<T>,
    bounds: ViewBounds,
}

impl<T: AtomicNumber> Atomic<T> {
    /// # Safety
    /// The values must be on the bounds's device, and used in no other way for as long as this can be borrowed.
    pub(crate) unsafe fn new(values: Raw<T>, bounds: ViewBounds) -> Self {
        Self { values, bounds }
    }
}

#[helper]
impl<T: AtomicNumber> Atomic<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.bounds.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.bounds.len == 0
    }

    /// Adds to a value.
    pub fn add(&self, index: usize, value: T) -> T {
        check_index(index, self.bounds.readable);
        // SAFETY: the index was just checked, and every access during the bounds is atomic.
        unsafe { T::fetch_add(self.values, index, value) }
    }

    /// Stores `new` if the value has the bits of `expected`.
    pub fn compare_exchange(&self, index: usize, expected: T, new: T) -> T {
        check_index(index, self.bounds.readable);
        // SAFETY: as in `add`.
        unsafe { T::exchange_if(self.values, index, expected, new).0 }
    }

    fn update<const LOWERS: bool, const RAISES: bool>(&self, index: usize, value: T) -> T {
        check_index(index, self.bounds.readable);
        let mut guess = value;
        loop {
            let new = if LOWERS {
                guess.lesser(value)
            } else if RAISES {
                guess.greater(value)
            } else {
                value
            };
            // SAFETY: as in `add`.
            let (old, is_stored) = unsafe { T::exchange_if(self.values, index, guess, new) };
            if is_stored {
                return old;
            }
            guess = old;
        }
    }

    /// Lowers a value to `value`. NaN wins.
    pub fn min(&self, index: usize, value: T) -> T {
        self.update::<true, false>(index, value)
    }

    /// Raises a value to `value`. NaN wins.
    pub fn max(&self, index: usize, value: T) -> T {
        self.update::<false, true>(index, value)
    }

    /// Replaces a value.
    pub fn swap(&self, index: usize, value: T) -> T {
        self.update::<false, false>(index, value)
    }
}
