//! The two places where data can be.

use std::ops::{Index, IndexMut};

/// One of the two copies of a container's data.
///
/// ```
/// use corpuscle::{All, Backend, Config, Side, Vector};
///
/// let mut numbers = Vector::new(&Config::new().backend(Backend::Mirror).local()?);
/// numbers.push(1.5)?;
/// assert!(numbers.is_current(Side::Host, All));
/// assert!(!numbers.is_current(Side::Device, All));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The copy that the program reads and writes. It is pinned if the device is a GPU.
    Host,
    /// The copy that kernels read and write.
    Device,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Host, Self::Device];

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Host => Self::Device,
            Self::Device => Self::Host,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Device => "device",
        }
    }
}

/// A value for each side, which a `Side` indexes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PerSide<T>([T; 2]);

impl<T: Copy> PerSide<T> {
    pub const fn both(value: T) -> Self {
        Self([value; 2])
    }
}

impl<T> Index<Side> for PerSide<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for PerSide<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}
