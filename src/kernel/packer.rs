//! Lays out the arguments of a kernel as C does.

/// The bytes of a kernel's arguments so far.
pub struct Packer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The id of the device that will run the kernel.
    device: u64,
    has_foreign_view: bool,
}

impl<'a> Packer<'a> {
    /// Starts to replace `bytes`.
    pub(super) fn new(device: u64, bytes: &'a mut Vec<u8>) -> Self {
        bytes.clear();
        Self { bytes, device, has_foreign_view: false }
    }

    /// Notes that the arguments have a view of this device's memory.
    pub(crate) fn view_on(&mut self, device: u64) {
        self.has_foreign_view |= device != self.device;
    }

    /// Whether a view among the arguments belongs to another device, so that the kernel must not run.
    pub(super) fn has_foreign_view(&self) -> bool {
        self.has_foreign_view
    }

    /// The alignment is a power of two. A division for each scalar would be a fifth of the time of a launch.
    #[inline]
    pub(super) fn align(&mut self, alignment: usize) {
        if self.bytes.len() & (alignment - 1) != 0 {
            self.pad(alignment);
        }
    }

    #[cold]
    fn pad(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
    }

    /// Adds a scalar, aligned to its own size.
    #[inline]
    pub(super) fn scalar<const N: usize>(&mut self, bytes: [u8; N]) {
        self.align(N);
        self.bytes.extend_from_slice(&bytes);
    }

    /// Adds a struct without members, to which C++ gives one byte.
    #[inline]
    pub(super) fn empty_struct(&mut self) {
        self.bytes.push(0);
    }
}
