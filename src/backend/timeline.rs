//! Names for stretches of the host's time, which a GPU's profiler shows.

use super::cuda;

/// It lasts until it is dropped. Those of one thread must nest.
#[must_use]
pub(crate) struct NamedRange {
    is_open: bool,
}

impl NamedRange {
    /// The name is asked for only under a profiler.
    pub fn open(name: impl FnOnce() -> String) -> Self {
        Self { is_open: cuda::open_range(name) }
    }
}

impl Drop for NamedRange {
    fn drop(&mut self) {
        if self.is_open {
            cuda::close_range();
        }
    }
}
