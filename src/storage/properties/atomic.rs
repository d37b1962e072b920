//! Writes to any element of a vector from a kernel.

#![allow(unsafe_code)]

use super::bounds::ViewBounds;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::math::Number;
use corpuscle_macros::{Data, helper};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Numbers that every call of a kernel may change, taken as `&Atomic<T>`.
///
/// [`Vector::to_atomic`](crate::Vector::to_atomic) lends one. Each method returns the value from before, and an index
/// out of bounds is a fault. Calls come in any order, so sums of floats differ in their last bits from run to run.
///
/// ```
/// use corpuscle::{All, Atomic, Vector, kernel};
///
/// #[kernel]
/// fn count(species: &u8, counts: &Atomic<u32>) {
///     counts.add(*species as usize, 1);
/// }
///
/// let mut counts = Vector::from(vec![0_u32; 2]);
/// Vector::from(vec![0_u8, 1, 0]).for_each(count(&*counts.to_atomic(All)?))?;
/// assert_eq!(counts.to_vec()?, [2, 1]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct Atomic<T: AtomicNumber> {
    values: Raw<T>,
    bounds: ViewBounds,
}

impl<T: AtomicNumber> Atomic<T> {
    /// # Safety
    /// The values must be on the device of the bounds, and used in no other way for as long as this can be borrowed.
    pub(crate) unsafe fn new(values: Raw<T>, bounds: ViewBounds) -> Self {
        Self { values, bounds }
    }
}

// What `update` stores. These would be an enum, if one could be a const parameter.
const LESSER: u8 = 0;
const GREATER: u8 = 1;
const GIVEN: u8 = 2;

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
        // SAFETY: the index was just checked, and while the values are lent every access to them is atomic.
        unsafe { T::fetch_add(self.values, index, value) }
    }

    /// Stores `new` if the value has the bits of `expected`.
    ///
    /// ```
    /// use corpuscle::{All, Atomic, Vector, kernel};
    ///
    /// const FREE: u32 = 0;
    ///
    /// #[kernel]
    /// fn claim(walker: &u32, sites: &Atomic<u32>) -> u32 {
    ///     (sites.compare_exchange(0, FREE, *walker) == FREE) as u32
    /// }
    ///
    /// let mut sites = Vector::from(vec![FREE]);
    /// let winners = Vector::from(vec![1, 2, 3]).reduce(claim(&*sites.to_atomic(All)?))?;
    /// assert_eq!(winners, 1);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn compare_exchange(&self, index: usize, expected: T, new: T) -> T {
        check_index(index, self.bounds.readable);
        // SAFETY: as in `add`.
        unsafe { T::exchange_if(self.values, index, expected, new).0 }
    }

    /// Lowers a value to `value`. NaN wins.
    pub fn min(&self, index: usize, value: T) -> T {
        self.update::<LESSER>(index, value)
    }

    /// Raises a value to `value`. NaN wins.
    pub fn max(&self, index: usize, value: T) -> T {
        self.update::<GREATER>(index, value)
    }

    /// Replaces a value.
    pub fn swap(&self, index: usize, value: T) -> T {
        self.update::<GIVEN>(index, value)
    }

    /// Guesses the old value, and stores what follows from it if the guess was right. A wrong guess reveals a better one.
    fn update<const CHOICE: u8>(&self, index: usize, value: T) -> T {
        check_index(index, self.bounds.readable);
        let mut guess = value;
        loop {
            let new = if CHOICE == LESSER {
                guess.lesser(value)
            } else if CHOICE == GREATER {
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
}

#[helper]
impl Atomic<i64> {
    /// Does an `add` several times as fast, for a launch whose calls run one after the other. In any other, sums are lost.
    pub(crate) fn add_alone(&self, index: usize, value: i64) {
        check_index(index, self.bounds.readable);
        // SAFETY: as in `add`.
        unsafe { load_add_store(self.values, index, value) }
    }
}

#[helper]
#[unsafe_cuda("atomicAdd((u64*)values.m_planes.m_base + index, u64(value));")]
unsafe fn load_add_store(values: Raw<i64>, index: usize, value: i64) {
    let cell = AtomicU64::from_ptr(values.planes.pointer(index));
    cell.store(cell.load(Relaxed).wrapping_add_signed(value), Relaxed);
}

/// A number that an [`Atomic`] can hold: `u32`, `i32`, `f32`, `u64`, `usize`, `i64` or `f64`.
///
/// # Safety
/// Only this crate may implement it.
#[helper]
pub unsafe trait AtomicNumber: Number {
    /// Stores `new` if the bits are those of `expected`. Returns the old value, and whether it did.
    #[doc(hidden)]
    unsafe fn exchange_if(values: Raw<Self>, index: usize, expected: Self, new: Self) -> (Self, bool);

    /// Adds to a value, and returns the old one.
    #[doc(hidden)]
    unsafe fn fetch_add(values: Raw<Self>, index: usize, value: Self) -> Self;
}

/// Each line has a number, the atomic integer that holds its bits on the CPU, and its addition in CUDA.
macro_rules! numbers {
    ($($ty:ident in $cell:ident($bits:ident), $cuda_add:literal;)*) => {$(
        // SAFETY: the cell has the number's size.
        #[helper]
        unsafe impl AtomicNumber for $ty {
            #[unsafe_cuda("typedef word<decltype(expected)> Bits;
                Bits* cell = (Bits*)values.m_planes.m_base + index;
                Bits old = atomicCAS(cell, same_bits<Bits>(expected), same_bits<Bits>(value));
                return {same_bits<decltype(expected)>(old), old == same_bits<Bits>(expected)};")]
            unsafe fn exchange_if(values: Raw<Self>, index: usize, expected: Self, value: Self) -> (Self, bool) {
                let bits = |number: Self| $bits::from_ne_bytes(number.to_ne_bytes());
                let cell = $cell::from_ptr(values.planes.pointer(index));
                let outcome = cell.compare_exchange(bits(expected), bits(value), Relaxed, Relaxed);
                let (Ok(old) | Err(old)) = outcome;
                (Self::from_ne_bytes(old.to_ne_bytes()), outcome.is_ok())
            }

            #[unsafe_cuda($cuda_add)]
            unsafe fn fetch_add(values: Raw<Self>, index: usize, value: Self) -> Self {
                let bits = |number: Self| $bits::from_ne_bytes(number.to_ne_bytes());
                let number = |bits: $bits| Self::from_ne_bytes(bits.to_ne_bytes());
                let cell = $cell::from_ptr(values.planes.pointer(index));
                // `combine` is the sum that kernels mean, which wraps.
                let add = |old| Some(bits(number(old).combine(value)));
                let (Ok(old) | Err(old)) = cell.fetch_update(Relaxed, Relaxed, add);
                number(old)
            }
        }
    )*};
}

numbers! {
    u32 in AtomicU32(u32), "return atomicAdd((u32*)values.m_planes.m_base + index, value);";
    i32 in AtomicU32(u32), "return atomicAdd((i32*)values.m_planes.m_base + index, value);";
    f32 in AtomicU32(u32), "return atomicAdd((f32*)values.m_planes.m_base + index, value);";
    u64 in AtomicU64(u64), "return atomicAdd((u64*)values.m_planes.m_base + index, value);";
    usize in AtomicU64(u64), "return atomicAdd((u64*)values.m_planes.m_base + index, value);";
    i64 in AtomicU64(u64), "return atomicAdd((u64*)values.m_planes.m_base + index, u64(value));";
    f64 in AtomicU64(u64), "return atomicAdd((f64*)values.m_planes.m_base + index, value);";
}
