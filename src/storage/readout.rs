//! A few words in the host's memory that kernels write, so that the host gets them without a copy.

#![allow(unsafe_code)]

use super::target::Target;
use crate::backend::{Device, Memory, Side};
use crate::error::Result;
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::{Raw, Rows};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};

pub(crate) struct Readout {
    memory: Memory,
}

impl Readout {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { memory: Memory::empty(device, Side::Host) }
    }

    fn capacity(&self) -> usize {
        self.memory.bytes() / size_of::<u64>()
    }

    fn raw(&self) -> Raw<u64> {
        Raw::new(Planes::at(self.memory.address(), self.capacity()))
    }

    /// Makes room for this many words. If it has to grow for that, all are zero.
    pub fn reserve(&mut self, words: usize) -> Result<Raw<u64>> {
        if words > self.capacity() {
            let device = self.memory.device().clone();
            let larger = Memory::new(&device, Side::Host, words.next_multiple_of(64), size_of::<u64>())?;
            // SAFETY: the range has just been allocated.
            unsafe { device.set_zero(Side::Host, larger.address(), larger.bytes()) }?;
            self.memory = larger;
        }
        Ok(self.raw())
    }

    /// Does a `reserve`, for a kernel to write the words.
    pub fn target(&mut self, words: usize) -> Result<Target<'_, u64>> {
        let planes = self.reserve(words)?.planes;
        // SAFETY: every device can write the host's `Memory`, and `self` stays borrowed mutably.
        Ok(unsafe { Target::new(self.memory.device(), Rows::within(planes), 0..words) })
    }

    /// A word as it is now. It does not wait for the kernel that writes it.
    pub fn get(&self, index: usize) -> u64 {
        assert!(index < self.capacity());
        // SAFETY: the word is allocated, and a GPU writes it in one piece.
        unsafe { AtomicU64::from_ptr(self.raw().planes.pointer(index)) }.load(Acquire)
    }
}
