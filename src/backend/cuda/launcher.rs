//! Loads kernels, launches them, and collects their faults.

use super::compiler;
use super::driver::{Stream, check};
use crate::Result;
use crate::backend::Side;
use crate::backend::faults::Faults;
use crate::backend::source::Program;
use crate::error::error;
use crate::kernel::aggregate::Planes;
use crate::kernel::fault::Fault;
use cudarc::driver::sys;
use std::any::TypeId;
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

/// As in cuda/language.cuh. `kernel` is 0 while there is no fault.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct FaultRecord {
    kernel: usize,
    message: usize,
    length: usize,
    values: [u64; 2],
}

struct Loaded {
    label: &'static str,
    module: sys::CUmodule,
    function: sys::CUfunction,
    block: usize,
    /// The blocks that fill the GPU once.
    resident_blocks: usize,
    /// Its first launch since `Launcher::clean_until`.
    first_suspect: Option<u64>,
}

pub(super) struct Launcher {
    architecture: i32,
    positions: HashMap<TypeId, usize>,
    kernels: Vec<Loaded>,
    /// The first launch that no wait has covered.
    clean_until: u64,
    claim: usize,
    record: usize,
    partials: usize,
    partials_bytes: usize,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Launcher {}

fn allocate(stream: &Stream, side: Side, bytes: usize) -> Result<usize> {
    stream.allocate(side, bytes)?.ok_or_else(|| error!(OutOfMemory, "out of {} memory", side.name()))
}

impl Launcher {
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut launcher = Self {
            architecture: stream.architecture()?,
            positions: HashMap::new(),
            kernels: Vec::new(),
            clean_until: 0,
            claim: allocate(stream, Side::Device, 4)?,
            record: allocate(stream, Side::Host, size_of::<FaultRecord>())?,
            partials: 0,
            partials_bytes: 0,
        };
        compiler::check_architecture(launcher.architecture)?;
        launcher.clear_fault(stream)?;
        Ok(launcher)
    }

    fn record(&self) -> *mut FaultRecord {
        std::ptr::with_exposed_provenance_mut(self.record)
    }

    fn clear_fault(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: both are this launcher's own, and no kernel is running.
        unsafe {
            self.record().write_volatile(FaultRecord::default());
            stream.set_zero(self.claim, 4)
        }
    }

    fn load(&mut self, stream: &Stream, program: &Program<'_>, reduces: bool) -> Result<usize> {
        let cubin = compiler::compile(program.label, &program.source(), self.architecture)?;
        let entry = CString::new(program.entry()).unwrap_or_default();
        let (mut module, mut function, mut variable, mut blocks, mut block) = (null_mut(), null_mut(), 0, 0, 0);
        let faults = [self.claim, self.record, self.kernels.len() + 1];
        // Small blocks balance uneven work; larger ones leave fewer partial results.
        let limit = if reduces { 256 } else { 128 };
        // SAFETY: the image is NVRTC's, with a checksum if it was cached, and `faults` has the layout of `Faults`.
        unsafe {
            check(sys::cuModuleLoadData(&mut module, cubin.as_ptr().cast()), "load a kernel")?;
            check(sys::cuModuleGetFunction(&mut function, module, entry.as_ptr()), "find a kernel")?;
            // The compiler may drop the variable from a kernel that cannot fault.
            if sys::cuModuleGetGlobal_v2(&mut variable, null_mut(), module, c"faults".as_ptr())
                == sys::CUresult::CUDA_SUCCESS
            {
                stream.copy(faults.as_ptr().expose_provenance(), variable as usize, size_of_val(&faults))?;
                stream.synchronize()?;
            }
            check(
                sys::cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut block, function, None, 0, limit),
                "size a launch",
            )?;
        }
        let (block, resident_blocks) = (block as usize, blocks as usize);
        self.kernels.push(Loaded {
            label: program.label,
            module,
            function,
            block,
            resident_blocks,
            first_suspect: None,
        });
        self.positions.insert(program.key, self.kernels.len() - 1);
        Ok(self.kernels.len() - 1)
    }

    /// Returns where the blocks store their results, if those have any bytes; the stride is the number of blocks.
    pub fn launch(
        &mut self,
        stream: &Stream,
        program: &Program<'_>,
        count: usize,
        result_bytes: usize,
        launch: u64,
    ) -> Result<Planes> {
        stream.bind()?;
        let position = match self.positions.get(&program.key) {
            Some(&known) => known,
            None => self.load(stream, program, result_bytes > 0)?,
        };
        let Loaded { function, block, resident_blocks, .. } = self.kernels[position];
        let blocks = count.div_ceil(block).min(if result_bytes > 0 { resident_blocks } else { i32::MAX as usize });
        // Whole groups of eight keep every plane aligned. The extra blocks store the identity.
        let blocks = if result_bytes > 0 { blocks.next_multiple_of(8) } else { blocks };
        self.reserve_partials(stream, resident_blocks.next_multiple_of(8) * result_bytes)?;
        if count > 0 {
            let partials = [self.partials, blocks];
            let mut arguments: [*const c_void; 3] =
                [program.arguments.as_ptr().cast(), (&raw const count).cast(), partials.as_ptr().cast()];
            let (blocks, block, arguments) = (blocks as u32, block as u32, arguments.as_mut_ptr().cast());
            // SAFETY: the arguments are those of the entry in cuda/launch.cuh, which asserts the size of the first.
            let result = unsafe {
                sys::cuLaunchKernel(function, blocks, 1, 1, block, 1, 1, 0, stream.handle, arguments, null_mut())
            };
            check(result, "launch it").map_err(|cause| cause.at(format_args!("kernel `{}`", program.label)))?;
            let suspect = &mut self.kernels[position].first_suspect;
            *suspect = suspect.filter(|&first| first >= self.clean_until).or(Some(launch));
        }
        Ok(Planes { base: self.partials, stride: blocks })
    }

    fn reserve_partials(&mut self, stream: &Stream, bytes: usize) -> Result<()> {
        if bytes > self.partials_bytes {
            let bytes = bytes.max(1 << 17);
            let old = std::mem::replace(&mut self.partials, allocate(stream, Side::Host, bytes)?);
            if std::mem::replace(&mut self.partials_bytes, bytes) > 0 {
                // SAFETY: it was this launcher's own.
                unsafe { stream.free(Side::Host, old) };
            }
        }
        Ok(())
    }

    pub fn wait(&mut self, stream: &Stream, faults: &Faults) -> Result<()> {
        stream.synchronize()?;
        let suspects = std::mem::replace(&mut self.clean_until, faults.now())..self.clean_until;
        // SAFETY: the record is allocated, and no kernel is running.
        let record = unsafe { self.record().read_volatile() };
        let Some(position) = record.kernel.checked_sub(1) else { return Ok(()) };
        let mut message = vec![0u8; record.length];
        // SAFETY: the message is a literal of that length in a module that is still loaded.
        unsafe { stream.copy(record.message, message.as_mut_ptr().expose_provenance(), record.length)? };
        self.clear_fault(stream)?;
        stream.synchronize()?;
        let fault = Fault { message: String::from_utf8_lossy(&message).into(), values: record.values };
        let kernel = &self.kernels[position];
        // Later launches may have read what it wrote.
        let first = kernel.first_suspect.filter(|first| suspects.contains(first)).unwrap_or(suspects.start);
        Err(faults.record(first..suspects.end, kernel.label, &fault))
    }

    pub fn release(&mut self, stream: &Stream) {
        // SAFETY: all of these are this launcher's own, and it is not used again.
        unsafe {
            stream.free(Side::Device, self.claim);
            stream.free(Side::Host, self.record);
            if self.partials_bytes > 0 {
                stream.free(Side::Host, self.partials);
            }
            for kernel in self.kernels.drain(..) {
                sys::cuModuleUnload(kernel.module);
            }
        }
    }
}
