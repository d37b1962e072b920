//! A hash of a whole state, whatever the order of its parts.

use crate::kernel::aggregate::Aggregate;
use crate::kernel::primitives::{Planar, component_bits};
use crate::kernel::reduce::Reduce;
use corpuscle_macros::{Aggregate, helper};
use std::fmt;

/// A hash for comparing runs bit for bit. Each element gives the hash of its id and values, and a reduction adds them up.
///
/// ```
/// use corpuscle::{Digest, Vector, kernel};
///
/// #[kernel]
/// fn hash(element: &(u64, f64)) -> Digest {
///     Digest::of(element.0).with(element.1)
/// }
///
/// let digest = |elements: [(u64, f64); 2]| Vector::from(elements.to_vec()).reduce(hash());
/// assert_eq!(digest([(1, 0.5), (2, 0.0)])?, digest([(2, 0.0), (1, 0.5)])?);
/// assert_ne!(digest([(1, 0.5), (2, 0.0)])?, digest([(1, 0.5), (2, -0.0)])?);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(u64);

#[helper]
impl Digest {
    /// The hash of an element with this id or index, before its values are mixed in.
    pub fn of(key: u64) -> Self {
        // This is one step of SplitMix64.
        let mut bits = key + 0x9e37_79b9_7f4a_7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58_476d_1ce4_e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d0_49bb_1331_11eb;
        Self(bits ^ (bits >> 31))
    }

    /// Mixes in the bits of a number, a vector or an array.
    #[must_use]
    pub fn with<T: Planar>(mut self, value: T) -> Self {
        for k in 0..const { T::BYTES / T::Scalar::BYTES } {
            self = Self::of(self.0 ^ component_bits(&value, k));
        }
        self
    }
}

#[helper]
impl Reduce for Digest {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self(0)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Digest {
    pub(crate) fn bits(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}
