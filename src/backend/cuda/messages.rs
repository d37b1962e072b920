//! What kernels tell the host: the first fault, and printed lines.
//!
//! A kernel claims a record by a counter on the device, and writes it straight into the host's memory. So a wait finds
//! that there is no message without a copy. cuda/language.cuh has the other half.

#![allow(unsafe_code)]

use super::driver::{CudaMemory, Idle, Stream};
use crate::backend::executor::ClearRequest;
use crate::backend::side::Side;
use crate::error::Result;
use crate::kernel::fault::Fault;
use crate::kernel::format::{Shown, fill_in, print_line};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

/// The lines that kernels can print between two waits.
const MOST_LINES: usize = 8192;

const FAULT_RECORD: usize = 0;
const FIRST_LINE_RECORD: usize = 1;

/// A message as a kernel writes it.
#[repr(C)]
#[derive(Clone, Copy)]
struct MessageRecord {
    /// The kernel's position plus 1, or 0 in a record that is not written.
    kernel: usize,
    /// The address of the format on the device.
    format: usize,
    format_bytes: usize,
    values: [Shown; 8],
}

/// The value of the variable `messages` in a kernel's module.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct MessagesVariable {
    counters: usize,
    records: usize,
    most_lines: usize,
    /// What the kernel writes into its records.
    kernel: usize,
}

pub(super) struct KernelMessage {
    /// The position of the kernel that wrote it.
    pub kernel: usize,
    text: String,
}

impl KernelMessage {
    pub fn into_fault(self) -> Fault {
        Fault(self.text)
    }
}

pub(super) struct KernelMessages {
    /// Two words on the device: whether a fault has claimed its record, and the number of lines.
    counters: CudaMemory,
    /// On the host, the fault's record and then those of the lines.
    records: CudaMemory,
    /// The formats that have been fetched, by their addresses.
    formats: HashMap<usize, String>,
}

impl KernelMessages {
    pub fn new(stream: &Arc<Stream>) -> Result<Self> {
        let counters = CudaMemory::new(stream, Side::Device, size_of::<[u32; 2]>())?;
        let records =
            CudaMemory::new(stream, Side::Host, (FIRST_LINE_RECORD + MOST_LINES) * size_of::<MessageRecord>())?;
        // SAFETY: the range has just been allocated.
        unsafe { with_exposed_provenance_mut::<u8>(records.address).write_bytes(0, records.bytes) };
        let messages = Self { counters, records, formats: HashMap::new() };
        messages.clear_counters(stream)?;
        Ok(messages)
    }

    /// What the kernel at this position needs to know.
    pub fn variable(&self, position: usize) -> MessagesVariable {
        MessagesVariable {
            counters: self.counters.address,
            records: self.records.address,
            most_lines: MOST_LINES,
            kernel: position + 1,
        }
    }

    /// Whether there is anything to collect. Kernels may be running.
    pub fn are_waiting(&self) -> bool {
        let records = with_exposed_provenance_mut::<MessageRecord>(self.records.address);
        // SAFETY: the records are allocated, and a GPU writes a word in one piece.
        let is_written = |index| unsafe { (&raw const (*records.add(index)).kernel).read_volatile() != 0 };
        is_written(FAULT_RECORD) || is_written(FIRST_LINE_RECORD)
    }

    /// Prints the lines, and returns the fault's message if there is one.
    pub fn collect(&mut self, stream: &Stream, idle: &Idle) -> Result<Option<KernelMessage>> {
        let mut lines = 0;
        while lines < MOST_LINES
            && let Some(line) = self.take(stream, FIRST_LINE_RECORD + lines, idle)?
        {
            print_line(&line.text);
            lines += 1;
        }
        if lines == MOST_LINES {
            eprintln!("note: kernels print at most {MOST_LINES} lines between two waits, and any more were dropped");
        }
        let fault = self.take(stream, FAULT_RECORD, idle)?;
        if lines > 0 || fault.is_some() {
            self.clear_counters(stream)?;
            // The next launch may be in the other queue.
            stream.synchronize()?;
        }
        Ok(fault)
    }

    fn clear_counters(&self, stream: &Stream) -> Result<()> {
        stream.clear(ClearRequest { address: self.counters.address, bytes: self.counters.bytes })
    }

    /// Returns the message in a record, if it is written, and marks it as not written.
    fn take(&mut self, stream: &Stream, index: usize, _idle: &Idle) -> Result<Option<KernelMessage>> {
        let place = with_exposed_provenance_mut::<MessageRecord>(self.records.address).wrapping_add(index);
        // SAFETY: the record is allocated, and no kernel is running.
        let record = unsafe { place.replace(MessageRecord { kernel: 0, ..place.read_volatile() }) };
        let Some(kernel) = record.kernel.checked_sub(1) else { return Ok(None) };
        if let Entry::Vacant(unknown) = self.formats.entry(record.format) {
            let mut format = vec![0u8; record.format_bytes];
            // SAFETY: the format is a literal of that length in a module that is still loaded.
            unsafe { stream.copy(record.format, format.as_mut_ptr().expose_provenance(), record.format_bytes) }?;
            stream.synchronize()?;
            unknown.insert(String::from_utf8_lossy(&format).into());
        }
        Ok(Some(KernelMessage { kernel, text: fill_in(&self.formats[&record.format], &record.values) }))
    }
}
