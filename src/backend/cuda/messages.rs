//! What kernels tell the host: the first fault, and printed lines.

use super::driver::Stream;
use crate::Result;
use crate::backend::Side;
use crate::kernel::fault::Fault;
use crate::kernel::format::{Shown, fill_in, print_line};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// As in cuda/language.cuh. `kernel` counts from 1, and is 0 in a record that is not written.
#[repr(C)]
#[derive(Clone, Copy)]
struct Record {
    kernel: usize,
    text: usize,
    length: usize,
    values: [Shown; 8],
}

/// The lines that kernels can print between two waits.
const LINES: usize = 8192;

pub(super) struct Messages {
    /// On the device: whether a fault has claimed the first record, and the number of lines.
    counts: usize,
    /// On the host: the fault, then the lines.
    records: usize,
    texts: HashMap<usize, String>,
}

impl Messages {
    pub fn new(stream: &Stream) -> Result<Self> {
        let bytes = (1 + LINES) * size_of::<Record>();
        let (counts, records) = (stream.must_allocate(Side::Device, 8)?, stream.must_allocate(Side::Host, bytes)?);
        // SAFETY: both were just allocated.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<u8>(records).write_bytes(0, bytes);
            stream.set_zero(counts, 8)?;
        }
        Ok(Self { counts, records, texts: HashMap::new() })
    }

    /// The value of the variable `messages` in the module of the kernel at this position.
    pub fn variable(&self, kernel: usize) -> [usize; 4] {
        [self.counts, self.records, LINES, kernel + 1]
    }

    /// Clears a record, and returns its kernel's position and its text.
    fn take(&mut self, stream: &Stream, slot: usize) -> Result<Option<(usize, String)>> {
        let place = std::ptr::with_exposed_provenance_mut::<Record>(self.records).wrapping_add(slot);
        // SAFETY: the record is allocated, and no kernel is running.
        let record = unsafe { place.replace(Record { kernel: 0, ..place.read_volatile() }) };
        let Some(kernel) = record.kernel.checked_sub(1) else { return Ok(None) };
        if let Entry::Vacant(unknown) = self.texts.entry(record.text) {
            let mut text = vec![0u8; record.length];
            // SAFETY: the text is a literal of that length in a module that is still loaded.
            unsafe { stream.copy(record.text, text.as_mut_ptr().expose_provenance(), record.length) }?;
            stream.synchronize()?;
            unknown.insert(String::from_utf8_lossy(&text).into());
        }
        Ok(Some((kernel, fill_in(&self.texts[&record.text], &record.values))))
    }

    /// Prints the lines, and returns the fault with its kernel's position. No kernel may be running.
    pub fn collect(&mut self, stream: &Stream) -> Result<Option<(usize, Fault)>> {
        let mut lines = 0;
        while lines < LINES
            && let Some((_, line)) = self.take(stream, 1 + lines)?
        {
            print_line(&line);
            lines += 1;
        }
        if lines == LINES {
            eprintln!("note: kernels print at most {LINES} lines between two waits, and any more were dropped");
        }
        let fault = self.take(stream, 0)?;
        if lines > 0 || fault.is_some() {
            // SAFETY: the counts are this value's own.
            unsafe { stream.set_zero(self.counts, 8) }?;
        }
        Ok(fault.map(|(kernel, text)| (kernel, Fault(text))))
    }

    /// # Safety
    /// It must not be used again.
    pub unsafe fn release(&mut self, stream: &Stream) {
        // SAFETY: the caller's promise.
        unsafe {
            stream.free(Side::Device, self.counts);
            stream.free(Side::Host, self.records);
        }
    }
}
