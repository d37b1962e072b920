//! The check that ranks have been given the same settings.

use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::MinMax;
use corpuscle_macros::{Aggregate, helper};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash of some settings. It travels in an all-reduce, and then tells whether all ranks had the same.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Fingerprint(MinMax<u64>);

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Fingerprint {
    pub fn of(settings: impl Hash) -> Self {
        Self(MinMax::of(hash(settings)))
    }

    pub fn is_common(self) -> bool {
        self.0.min == self.0.max
    }

    /// `settings` names them for the user, as in "their box".
    pub fn check(self, settings: impl std::fmt::Display) -> Result<()> {
        require!(self.is_common(), "the ranks differ in {settings}");
        Ok(())
    }
}

#[helper]
impl Reduce for Fingerprint {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self(MinMax::<u64>::identity())
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.combine(other.0))
    }
}
