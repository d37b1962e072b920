//! A hash of a whole state, whatever the order of its parts.

use crate::kernel::planar::component_bits;
use crate::{Aggregate, Planar, Reduce, helper};
use std::fmt;

/// A hash for comparing runs bit for bit. Each element gives the hash of its id and values, and a reduction adds them up.
///
/// ```
/// use corpuscle::{Digest, Reduce, Vec3};
///
/// let [first, second] = [1, 2].map(|id| Digest::of(id).with(Vec3::new(0.5, 0.0, 1.0)).with(7_u8));
/// assert!(first != second && first.combine(second) == second.combine(first));
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(u64);

#[helper]
impl Digest {
    /// That of an element with this id or index.
    pub fn of(key: u64) -> Self {
        let mut bits = key + 0x9e37_79b9_7f4a_7c15;
        bits = (bits ^ bits >> 30) * 0xbf58_476d_1ce4_e5b9;
        bits = (bits ^ bits >> 27) * 0x94d0_49bb_1331_11eb;
        Self(bits ^ bits >> 31)
    }

    /// With the bits of a number, a vector or an array mixed in.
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

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}
