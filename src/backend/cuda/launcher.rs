//! Loads kernels, chooses the blocks of each launch, and tells which launch faulted.

use super::compiler::Compiler;
use super::driver::{CudaMemory, Idle, Stream};
use super::messages::KernelMessages;
use super::module::{EntryArguments, Module};
use super::precompiler::Precompiler;
use crate::backend::executor::{Blocks, LaunchRequest};
use crate::backend::faults::Faults;
use crate::backend::profile::KernelInfo;
use crate::backend::program::{Program, ProgramKey};
use crate::backend::reduction::Reduction;
use crate::backend::side::Side;
use crate::error::{Result, note, require};
use crate::kernel::aggregate::Planes;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_BLOCKS: usize = i32::MAX as usize;

/// Planes with a multiple of this many rows are all aligned.
const ALIGNED_ROWS: usize = 8;

/// Room for the totals of most reductions, so that it seldom has to grow.
const LEAST_TOTALS_BYTES: usize = 1 << 17;

struct LoadedKernel {
    module: Module,
    /// Its first launch since the last wait, unless this is from before that.
    first_suspect: Option<u64>,
}

/// The fields are dropped in this order: first the memory, which waits for the stream, and then the modules.
pub(super) struct Launcher {
    pub messages: KernelMessages,
    /// Host memory, in which each block of a reduction stores its total.
    block_totals: Option<CudaMemory>,
    kernels: Vec<LoadedKernel>,
    /// Where each program is among the kernels.
    positions: BTreeMap<ProgramKey, usize>,
    /// One rank of a node speaks for all.
    gives_advice: bool,
    pub precompiler: Precompiler,
    stream: Arc<Stream>,
}

impl Launcher {
    pub fn new(stream: &Arc<Stream>, compiler: Compiler, rank_on_node: usize) -> Result<Self> {
        Ok(Self {
            messages: KernelMessages::new(stream)?,
            block_totals: None,
            kernels: Vec::new(),
            positions: BTreeMap::new(),
            gives_advice: rank_on_node == 0,
            precompiler: Precompiler::new(compiler),
            stream: stream.clone(),
        })
    }

    pub fn kernels(&self) -> Vec<KernelInfo> {
        self.kernels.iter().map(|kernel| kernel.module.info.clone()).collect()
    }

    /// Starts a loop without a result. Its threads come round again only if there would be too many blocks.
    pub fn start_loop(&mut self, launch: &LaunchRequest<'_>) -> Result<()> {
        let position = self.find_or_load(launch.program)?;
        let blocks = self.kernels[position].module.blocks_for(launch.work.count).min(MOST_BLOCKS);
        self.enqueue(launch, position, blocks, harness_arguments(launch, Planes::default()))
    }

    /// Runs a loop on the blocks that fill the GPU once, waits, and has their totals combined.
    pub fn reduce(&mut self, launch: &LaunchRequest<'_>, reduction: &mut dyn Reduction) -> Result<()> {
        let position = self.find_or_load(launch.program)?;
        let module = &self.kernels[position].module;
        // A block more than the GPU holds would start once the others end, and take as long again.
        let most_blocks = (module.resident_blocks / ALIGNED_ROWS).max(1) * ALIGNED_ROWS;
        // The blocks that the rounding adds store the identity.
        let blocks = module.blocks_for(launch.work.count).next_multiple_of(ALIGNED_ROWS).min(most_blocks);
        let totals = Planes::at(self.reserve_block_totals(most_blocks * reduction.bytes())?, blocks);
        self.enqueue(launch, position, blocks, harness_arguments(launch, totals))?;
        if launch.work.count == 0 {
            return Ok(());
        }
        let idle = self.wait(launch.faults)?;
        let totals = self.block_totals.as_ref().map_or(&[][..], |memory| memory.host_bytes(&idle));
        let outcome = reduction.combine_blocks(totals, blocks);
        outcome
            .map_err(|fault| launch.faults.record(launch.number..launch.number + 1, launch.program.label.name, &fault))
    }

    /// Returns the number of blocks. There is always one, to store the identity if there are no indices.
    pub fn start_reduction(&mut self, launch: &LaunchRequest<'_>, totals: Planes, most_blocks: usize) -> Result<usize> {
        let position = self.find_or_load(launch.program)?;
        let module = &self.kernels[position].module;
        let blocks = module.blocks_for(launch.work.count).clamp(1, module.resident_blocks.min(most_blocks));
        self.enqueue(launch, position, blocks, harness_arguments(launch, totals))?;
        Ok(blocks)
    }

    pub fn start_scan(&mut self, launch: &LaunchRequest<'_>, state: Planes) -> Result<()> {
        self.start_in_one_round(launch, harness_arguments(launch, state))
    }

    pub fn start_text(
        &mut self,
        launch: &LaunchRequest<'_>,
        arguments: &[Vec<u8>],
        blocks: Option<Blocks>,
    ) -> Result<()> {
        let arguments = EntryArguments::Text { arguments, blocks };
        let Some(blocks) = blocks else { return self.start_in_one_round(launch, arguments) };
        let position = self.find_or_load(launch.program)?;
        self.kernels[position].module.allow(&self.stream, blocks)?;
        self.enqueue(launch, position, launch.work.count, arguments)
    }

    fn start_in_one_round(&mut self, launch: &LaunchRequest<'_>, arguments: EntryArguments<'_>) -> Result<()> {
        let position = self.find_or_load(launch.program)?;
        let blocks = self.kernels[position].module.blocks_for(launch.work.count);
        self.enqueue(launch, position, blocks, arguments)
    }

    /// Makes the GPU's context current, and returns the position of a program among the kernels.
    fn find_or_load(&mut self, program: &Program) -> Result<usize> {
        self.stream.bind()?;
        if let Some(&known) = self.positions.get(&program.key) {
            return Ok(known);
        }
        let position = self.kernels.len();
        let cubin = self.precompiler.cubin(program)?;
        let module = Module::load(&self.stream, program, &cubin, self.messages.variable(position))?;
        self.advise(&module.info);
        self.kernels.push(LoadedKernel { module, first_suspect: None });
        self.positions.insert(program.key.clone(), position);
        Ok(position)
    }

    /// Prints any advice on a new kernel, unless one of its name has had some.
    fn advise(&self, new: &KernelInfo) {
        let mut namesakes = self.kernels.iter().map(|kernel| &kernel.module.info).filter(|info| info.name == new.name);
        if let Some(advice) = new.advice().filter(|_| self.gives_advice)
            && namesakes.all(|info| info.advice().is_none())
        {
            note(advice);
        }
    }

    /// Returns the address of at least this many bytes.
    fn reserve_block_totals(&mut self, bytes: usize) -> Result<usize> {
        match &self.block_totals {
            Some(memory) if memory.bytes >= bytes => Ok(memory.address),
            _ => {
                let larger = CudaMemory::new(&self.stream, Side::Host, bytes.max(LEAST_TOTALS_BYTES))?;
                Ok(self.block_totals.insert(larger).address)
            }
        }
    }

    fn enqueue(
        &mut self,
        launch: &LaunchRequest<'_>,
        position: usize,
        blocks: usize,
        arguments: EntryArguments<'_>,
    ) -> Result<()> {
        let kernel = &mut self.kernels[position];
        let name = kernel.module.info.name;
        require!(blocks <= MOST_BLOCKS, "kernel `{name}` needs {blocks} blocks, over the limit of {MOST_BLOCKS}");
        if blocks == 0 {
            return Ok(());
        }
        if kernel.first_suspect.is_none_or(|first| first < launch.faults.waited_until()) {
            kernel.first_suspect = Some(launch.number);
        }
        let start = || kernel.module.launch(&self.stream, blocks as u32, arguments);
        match launch.profile {
            Some(profile) => profile.add(launch.program.label, self.stream.time(start)?, Some(&kernel.module.info)),
            None => start()?,
        }
        Ok(())
    }

    /// Waits for the stream, prints what kernels have printed, and reports a fault.
    ///
    /// A fault names its kernel, but not which launch of it. So it spoils all launches from that kernel's first since the
    /// last wait, because the later ones may have read what it wrote.
    pub fn wait(&mut self, faults: &Faults) -> Result<Idle> {
        let idle = self.stream.synchronize()?;
        let suspects = faults.mark_as_waited_for();
        let Some(message) = self.messages.collect(&self.stream, &idle)? else { return Ok(idle) };
        let kernel = &self.kernels[message.kernel];
        let first = kernel.first_suspect.filter(|first| suspects.contains(first)).unwrap_or(suspects.start);
        Err(faults.record(first..suspects.end, kernel.module.info.name, &message.into_fault()))
    }
}

fn harness_arguments<'a>(launch: &LaunchRequest<'a>, planes: Planes) -> EntryArguments<'a> {
    EntryArguments::Harness { kernel: launch.arguments, count: launch.work.count, planes }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // Lines that no wait has printed are still due.
        if let Ok(idle) = self.stream.synchronize() {
            let _ = self.messages.collect(&self.stream, &idle);
        }
    }
}
