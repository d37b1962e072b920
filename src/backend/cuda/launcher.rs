//! Loads kernels, launches them, and tells which of them faulted.

use super::ahead::Ahead;
use super::compiler;
use super::driver::{Stream, check};
use super::messages::Messages;
use crate::Result;
use crate::backend::faults::Faults;
use crate::backend::launch::Partials;
use crate::backend::source::{Driver, Key, Program, SCAN_BLOCK};
use crate::backend::{Device, KernelInfo, Side};
use crate::error::require;
use crate::kernel::aggregate::Planes;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

struct Loaded {
    info: KernelInfo,
    module: sys::CUmodule,
    function: sys::CUfunction,
    /// The blocks that fill the GPU once.
    resident_blocks: usize,
    /// Its first launch since `Launcher::clean_until`.
    first_suspect: Option<u64>,
}

pub(super) struct Launcher {
    pub ahead: Ahead,
    positions: BTreeMap<Key, usize>,
    kernels: Vec<Loaded>,
    /// The first launch that no wait has covered.
    clean_until: u64,
    messages: Messages,
    partials: usize,
    partials_bytes: usize,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Launcher {}

const MOST_BLOCKS: usize = i32::MAX as usize;

impl Launcher {
    pub fn new(stream: &Stream) -> Result<Self> {
        let architecture = stream.architecture()?;
        compiler::check_architecture(architecture)?;
        let (positions, kernels, messages) = (BTreeMap::new(), Vec::new(), Messages::new(stream)?);
        Ok(Self {
            ahead: Ahead::new(architecture),
            positions,
            kernels,
            clean_until: 0,
            messages,
            partials: 0,
            partials_bytes: 0,
        })
    }

    pub fn kernels(&self) -> Vec<KernelInfo> {
        self.kernels.iter().map(|kernel| kernel.info.clone()).collect()
    }

    fn find_or_load(&mut self, stream: &Stream, program: &Program<'_>) -> Result<usize> {
        stream.bind()?;
        if let Some(&known) = self.positions.get(&program.key) {
            return Ok(known);
        }
        let cubin = self.ahead.image(program)?;
        let entry = CString::new(program.entry()).unwrap_or_default();
        let (mut module, mut function, mut variable) = (null_mut(), null_mut(), 0);
        let (mut blocks, mut block, mut registers, mut spilled) = (0, 0, 0, 0);
        let messages = self.messages.variable(self.kernels.len());
        // Small blocks balance uneven work; larger ones leave fewer partial results.
        let limit = if program.reduces { 256 } else { 128 };
        // SAFETY: the image is NVRTC's, with a checksum if it was cached, and `messages` has the variable's layout.
        unsafe {
            check(sys::cuModuleLoadData(&mut module, cubin.as_ptr().cast()), "load a kernel")?;
            check(sys::cuModuleGetFunction(&mut function, module, entry.as_ptr()), "find it")
                .map_err(|cause| cause.at(format_args!("kernel `{}`", program.label)))?;
            // The compiler may drop the variable from a kernel that cannot fault.
            if sys::cuModuleGetGlobal_v2(&mut variable, null_mut(), module, c"messages".as_ptr())
                == sys::CUresult::CUDA_SUCCESS
            {
                stream.copy(messages.as_ptr().expose_provenance(), variable as usize, size_of_val(&messages))?;
                stream.synchronize()?;
            }
            check(
                sys::cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut block, function, None, 0, limit),
                "size a launch",
            )?;
            sys::cuFuncGetAttribute(&mut registers, Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS, function);
            sys::cuFuncGetAttribute(&mut spilled, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
        }
        let block_size = if matches!(program.driver, Driver::Scan { .. }) { SCAN_BLOCK } else { block as usize };
        let info = KernelInfo {
            name: program.label,
            registers: registers as usize,
            spilled_bytes: spilled as usize,
            block_size,
        };
        self.kernels.push(Loaded { info, module, function, resident_blocks: blocks as usize, first_suspect: None });
        self.positions.insert(program.key.clone(), self.kernels.len() - 1);
        Ok(self.kernels.len() - 1)
    }

    /// Returns where the blocks store their results, and how many do.
    pub fn launch(
        &mut self,
        (device, stream): (&Device, &Stream),
        program: &Program<'_>,
        count: usize,
        partials: Partials,
        launch: u64,
    ) -> Result<(Planes, usize)> {
        let position = self.find_or_load(stream, program)?;
        let (block, resident) = (self.kernels[position].info.block_size, self.kernels[position].resident_blocks);
        let needed = count.div_ceil(match program.driver {
            Driver::Loop { unroll } => block * unroll,
            Driver::Scan { tile } => tile,
            Driver::Text => block,
        });
        let (planes, blocks) = match (partials, program.driver) {
            (Partials::In(state, _), Driver::Scan { .. }) => (state, needed),
            (Partials::In(planes, most), _) => (planes, needed.clamp(1, resident.min(most))),
            (Partials::OnHost(bytes), _) => {
                // Whole groups of eight keep every plane aligned. The extra blocks store the identity.
                let blocks = needed.min(resident).next_multiple_of(8);
                self.reserve_partials(stream, resident.next_multiple_of(8) * bytes)?;
                (Planes { base: self.partials, stride: blocks }, blocks)
            }
            (Partials::None, _) => (Planes::default(), needed.min(MOST_BLOCKS)),
        };
        let words = [planes.base, planes.stride];
        let mut arguments: [*const c_void; 3] =
            [program.arguments.as_ptr().cast(), (&raw const count).cast(), words.as_ptr().cast()];
        // SAFETY: the arguments are those of the drivers' entries, and the source asserts the size of the first.
        unsafe { self.enqueue((device, stream), position, blocks, &mut arguments, launch) }.map(|()| (planes, blocks))
    }

    pub fn launch_text(
        &mut self,
        (device, stream): (&Device, &Stream),
        program: &Program<'_>,
        threads: usize,
        arguments: &[Vec<u8>],
        launch: u64,
    ) -> Result<()> {
        let position = self.find_or_load(stream, program)?;
        let blocks = threads.div_ceil(self.kernels[position].info.block_size);
        let mut arguments: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr().cast()).collect();
        // SAFETY: whoever called `launch_cuda` answers for the arguments.
        unsafe { self.enqueue((device, stream), position, blocks, &mut arguments, launch) }
    }

    unsafe fn enqueue(
        &mut self,
        (device, stream): (&Device, &Stream),
        position: usize,
        blocks: usize,
        arguments: &mut [*const c_void],
        launch: u64,
    ) -> Result<()> {
        let Loaded { info: KernelInfo { name, block_size, .. }, function, ref mut first_suspect, .. } =
            self.kernels[position];
        require!(blocks <= MOST_BLOCKS, "kernel `{name}` needs {blocks} blocks, over the limit of {MOST_BLOCKS}");
        if blocks == 0 {
            return Ok(());
        }
        *first_suspect = first_suspect.filter(|&first| first >= self.clean_until).or(Some(launch));
        let (blocks, block, arguments) = (blocks as u32, block_size as u32, arguments.as_mut_ptr().cast());
        let start = || {
            // SAFETY: the caller passes the arguments of the function.
            let result = unsafe {
                sys::cuLaunchKernel(function, blocks, 1, 1, block, 1, 1, 0, stream.handle, arguments, null_mut())
            };
            check(result, "launch it").map_err(|cause| cause.at(format_args!("kernel `{name}`")))
        };
        match &device.profile {
            Some(profile) => stream.time(start).map(|time| profile.add(name, time)),
            None => start(),
        }
    }

    fn reserve_partials(&mut self, stream: &Stream, bytes: usize) -> Result<()> {
        if bytes > self.partials_bytes {
            let bytes = bytes.max(1 << 17);
            let old = std::mem::replace(&mut self.partials, stream.must_allocate(Side::Host, bytes)?);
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
        faults.waited_until.store(suspects.end, std::sync::atomic::Ordering::Relaxed);
        let Some((position, fault)) = self.messages.collect(stream)? else { return Ok(()) };
        let kernel = &self.kernels[position];
        // Later launches may have read what it wrote.
        let first = kernel.first_suspect.filter(|first| suspects.contains(first)).unwrap_or(suspects.start);
        Err(faults.record(first..suspects.end, kernel.info.name, &fault))
    }

    pub fn release(&mut self, stream: &Stream) {
        // Lines that no wait has printed are still due.
        let _ = stream.synchronize().and_then(|()| self.messages.collect(stream));
        // SAFETY: all of these are this launcher's own, and it is not used again.
        unsafe {
            self.messages.release(stream);
            if self.partials_bytes > 0 {
                stream.free(Side::Host, self.partials);
            }
            for kernel in self.kernels.drain(..) {
                sys::cuModuleUnload(kernel.module);
            }
        }
    }
}
