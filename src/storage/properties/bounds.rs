//! How much of a view may be read, and where.

use crate::kernel::fault::fail;
use crate::kernel::task::Stamp;
use corpuscle_macros::helper;

/// No device has this id, so no launch takes a view that has it.
const NO_DEVICE: u64 = u64::MAX;

const OUTSIDE_ITS_TASK: &str = "a `View` is used outside the kernel that made it";

/// What every kind of view knows of its container.
#[derive(Clone, Copy)]
pub(crate) struct ViewBounds {
    pub len: usize,
    /// It is 0 until the view is inside a kernel, since the host cannot read a GPU's memory.
    pub readable: usize,
    origin: Origin,
}

/// What keeps the memory of a view alive.
#[derive(Clone, Copy)]
enum Origin {
    /// A container on this device has lent the view, which is only ever reached through that borrow.
    Container { device: u64 },
    /// The view is a plain value that was made from another view or a list. Only the task that made it may read it.
    Task(Stamp),
}

impl ViewBounds {
    /// The bounds of a view that a container lends.
    pub fn new(len: usize, device: u64) -> Self {
        Self { len, readable: 0, origin: Origin::Container { device } }
    }

    /// The id of the device whose launches may take the view as an argument.
    #[inline]
    pub(super) fn device(&self) -> u64 {
        match self.origin {
            Origin::Container { device } => device,
            Origin::Task(_) => NO_DEVICE,
        }
    }

    /// Makes readable the copy of a lent view that goes into a kernel.
    #[inline(always)]
    pub(super) fn make_readable(&mut self) {
        if let Origin::Container { .. } = self.origin {
            self.readable = self.len;
        }
    }

    #[inline(always)]
    pub(super) fn check_is_lent(&self) {
        if let Origin::Task(_) = self.origin {
            fail(OUTSIDE_ITS_TASK);
        }
    }
}

#[helper]
impl ViewBounds {
    /// The bounds of a view that is made from another view or a list.
    #[unsafe_cuda("return {len, readable, $1};", NO_DEVICE)]
    pub(super) fn derived(len: usize, readable: usize) -> Self {
        Self { len, readable, origin: Origin::Task(Stamp::current()) }
    }

    /// The number of elements that may be read. It is a fault if the view has been carried out of its task.
    ///
    /// The check costs a loop nothing. The compiler knows which views are lent, from `Data::check_views_are_lent`. For a
    /// view that the kernel has just made, it sees that the stamps are equal.
    #[unsafe_cuda("return self.target->m_readable;")]
    pub(super) fn readable_here(&self) -> usize {
        if let Origin::Task(stamp) = self.origin
            && stamp != Stamp::current()
        {
            fail(OUTSIDE_ITS_TASK);
        }
        self.readable
    }
}
