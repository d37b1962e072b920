//! A compiled program on the GPU.

#![allow(unsafe_code)]

use super::driver::{Stream, check};
use super::messages::MessagesVariable;
use crate::backend::executor::Blocks;
use crate::backend::profile::KernelInfo;
use crate::backend::program::{Harness, Program, ProgramKey, SCAN_BLOCK};
use crate::error::{Result, require};
use crate::kernel::aggregate::Planes;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUresult};
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

/// Small blocks balance uneven work.
const LARGEST_BLOCK: i32 = 128;

/// Larger blocks leave fewer totals to combine.
const LARGEST_REDUCING_BLOCK: i32 = 256;

/// Arguments of more bytes than this do not stay in the cache for constants. The warps of one block pass through them at
/// about the same time, and so share their misses. Such a kernel gets the widest blocks, if they fill the GPU many times.
const CACHED_ARGUMENT_BYTES: usize = 2048;
const WIDEST_BLOCK: i32 = 1024;
const ROUNDS_FOR_WIDE_BLOCKS: usize = 4;

/// What a module's entry is called with. The `LaunchRequest` that they come from vouches for them.
#[derive(Clone, Copy)]
pub(super) enum EntryArguments<'a> {
    /// Those of a harness. `planes` takes the totals of a loop's blocks, or is the state of a scan.
    Harness { kernel: &'a [u8], count: usize, planes: Planes },
    /// The bytes of each argument of a user's function, and the blocks if the user has chosen them.
    Text { arguments: &'a [Vec<u8>], blocks: Option<Blocks> },
}

#[derive(Clone, Copy)]
struct WideBlocks {
    threads: usize,
    /// The fewest indices that they are used for.
    least_count: usize,
}

/// The block size of at most `limit` with which most threads fit on the GPU, and how many such blocks do.
///
/// # Safety
/// The function must be loaded.
unsafe fn best_blocks(entry: sys::CUfunction, limit: i32) -> Result<(usize, usize)> {
    let mut blocks = 0;
    let mut threads = 0;
    // SAFETY: the caller's promise, and it writes to locals.
    let sizing = unsafe { sys::cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut threads, entry, None, 0, limit) };
    check(sizing, "size a launch").map(|()| (threads as usize, blocks as usize))
}

pub(super) struct Module {
    pub info: KernelInfo,
    /// The blocks that fill the GPU once.
    pub resident_blocks: usize,
    indices_per_block: usize,
    wide_blocks: Option<WideBlocks>,
    handle: sys::CUmodule,
    entry: sys::CUfunction,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}

impl Module {
    /// Loads a program's cubin, and tells it where its messages go. The stream's context must be current.
    pub fn load(stream: &Stream, program: &Program, cubin: &[u8], messages: MessagesVariable) -> Result<Self> {
        let entry_name = CString::new(program.entry()).unwrap_or_default();
        let mut handle = null_mut();
        let mut entry = null_mut();
        let mut variable = 0;
        // SAFETY: the cubin is NVRTC's, with a checksum if it was cached, and `messages` has the variable's layout.
        unsafe {
            check(sys::cuModuleLoadData(&mut handle, cubin.as_ptr().cast()), "load a kernel")?;
            check(sys::cuModuleGetFunction(&mut entry, handle, entry_name.as_ptr()), "find it")
                .map_err(|cause| cause.at(format_args!("kernel `{}`", program.label)))?;
            // The compiler may drop the variable from a kernel that cannot fault.
            let search = sys::cuModuleGetGlobal_v2(&mut variable, null_mut(), handle, c"messages".as_ptr());
            if search == CUresult::CUDA_SUCCESS {
                stream.copy((&raw const messages).expose_provenance(), variable as usize, size_of_val(&messages))?;
                stream.synchronize()?;
            }
        }

        let limit = if program.reduces { LARGEST_REDUCING_BLOCK } else { LARGEST_BLOCK };
        // SAFETY: the function is loaded.
        let (best_block, resident_blocks) = unsafe { best_blocks(entry, limit) }?;
        let is_plain_loop = !program.reduces
            && matches!(program.key, ProgramKey::Kernel { harness: Harness::Loop { unroll: 1, .. }, .. });
        let mut wide_blocks = None;
        if is_plain_loop && program.argument_bytes > CACHED_ARGUMENT_BYTES {
            // SAFETY: the same.
            let (threads, blocks) = unsafe { best_blocks(entry, WIDEST_BLOCK) }?;
            wide_blocks = Some(WideBlocks { threads, least_count: ROUNDS_FOR_WIDE_BLOCKS * blocks * threads });
        }
        let mut registers = 0;
        let mut spilled_bytes = 0;
        // SAFETY: the function is loaded, and each call writes to locals.
        unsafe {
            sys::cuFuncGetAttribute(&mut registers, Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS, entry);
            sys::cuFuncGetAttribute(&mut spilled_bytes, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, entry);
        }
        let block_size = match program.key {
            ProgramKey::Kernel { harness: Harness::Scan { .. }, .. } => SCAN_BLOCK,
            ProgramKey::Kernel { harness: Harness::Teams { lanes }, .. } => lanes,
            _ => best_block,
        };
        let indices_per_block = match program.key {
            ProgramKey::Kernel { harness: Harness::Teams { .. }, .. } => 1,
            ProgramKey::Kernel { harness, .. } => block_size * harness.indices_per_thread(),
            ProgramKey::Text { .. } => block_size,
        };
        Ok(Self {
            info: KernelInfo {
                name: program.label.name,
                registers: registers as usize,
                spilled_bytes: spilled_bytes as usize,
                block_size,
            },
            resident_blocks,
            indices_per_block,
            wide_blocks,
            handle,
            entry,
        })
    }

    /// The blocks that cover this many indices in one round.
    pub fn blocks_for(&self, count: usize) -> usize {
        count.div_ceil(self.wide_block_for(count).unwrap_or(self.indices_per_block))
    }

    fn wide_block_for(&self, count: usize) -> Option<usize> {
        self.wide_blocks.filter(|wide| count >= wide.least_count).map(|wide| wide.threads)
    }

    fn attribute(&self, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function is loaded.
        check(unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.entry) }, "query a kernel")?;
        Ok(value as usize)
    }

    /// Makes the function ready for a user's blocks, or says why the GPU cannot run them.
    pub fn allow(&self, stream: &Stream, blocks: Blocks) -> Result<()> {
        let Blocks { threads, shared_bytes } = blocks;
        let name = self.info.name;
        let most_threads = self.attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        require!(
            (1..=most_threads).contains(&threads),
            "kernel `{name}` cannot have {threads} threads in a block: choose 1 to {most_threads}"
        );
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        if shared_bytes > self.attribute(limit)? {
            let most = stream.most_shared_bytes()? - self.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            require!(
                shared_bytes <= most,
                "kernel `{name}` asks for {shared_bytes} bytes of shared memory, over this GPU's limit of {most}"
            );
            // SAFETY: the function is loaded.
            check(unsafe { sys::cuFuncSetAttribute(self.entry, limit, shared_bytes as i32) }, "reserve shared memory")?;
        }
        Ok(())
    }

    /// Queues a launch. The stream's context must be current.
    pub fn launch(&self, stream: &Stream, blocks: u32, arguments: EntryArguments<'_>) -> Result<()> {
        let (threads, shared) = match arguments {
            EntryArguments::Text { blocks: Some(chosen), .. } => (chosen.threads as u32, chosen.shared_bytes as u32),
            EntryArguments::Text { blocks: None, .. } => (self.info.block_size as u32, 0),
            EntryArguments::Harness { count, .. } => {
                (self.wide_block_for(count).unwrap_or(self.info.block_size) as u32, 0)
            }
        };
        let launch_with = |pointers: &mut [*const c_void]| {
            let pointers = pointers.as_mut_ptr().cast();
            // SAFETY: a harness has these three parameters, and its source asserts the size of the first. Whoever called
            // `launch_cuda` answers for those of a text.
            unsafe {
                sys::cuLaunchKernel(
                    self.entry,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    stream.current(),
                    pointers,
                    null_mut(),
                )
            }
        };
        let result = match arguments {
            EntryArguments::Harness { kernel, count, planes } => {
                let planes = [planes.address(), planes.stride];
                launch_with(&mut [kernel.as_ptr().cast(), (&raw const count).cast(), planes.as_ptr().cast()])
            }
            EntryArguments::Text { arguments, .. } => {
                launch_with(&mut arguments.iter().map(|bytes| bytes.as_ptr().cast()).collect::<Vec<_>>())
            }
        };
        check(result, "launch it").map_err(|cause| cause.at(format_args!("kernel `{}`", self.info.name)))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own, and the launcher has waited for its launches.
        unsafe { sys::cuModuleUnload(self.handle) };
    }
}
