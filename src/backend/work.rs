//! The size of a launch.

/// The grain of a kernel that does little at each index. A GPU thread that reduces takes several of those at once.
pub(crate) const LIGHT: usize = 1024;

/// The grain of a kernel that does much at each index.
pub(crate) const HEAVY: usize = 256;

/// How many indices a launch has, and how much work each is. A plain count is light work.
#[derive(Clone, Copy)]
pub struct Work {
    pub count: usize,
    /// The fewest indices that are worth a task of their own on the CPU.
    pub grain: usize,
}

impl Work {
    pub fn heavy(count: usize) -> Self {
        Self { count, grain: HEAVY }
    }
}

impl From<usize> for Work {
    fn from(count: usize) -> Self {
        Self { count, grain: LIGHT }
    }
}
