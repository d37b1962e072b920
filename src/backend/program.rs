//! A kernel as a GPU's compiler needs it: its C++, and the harness that calls it.

use super::work::{LIGHT, Work};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::CudaArgument;
use crate::kernel::emitter::{Emitter, Namer};
use crate::kernel::label::Label;
use crate::kernel::reduce::Reduce;
use crate::kernel::reflect::{Slot, call, callee};
use crate::kernel::{IndexKernel, Kernel};
use std::any::TypeId;

/// The threads in each block of a scan.
pub(super) const SCAN_BLOCK: usize = 256;

/// The indices that each block of a scan takes. A thread keeps its values in registers, so it takes fewer large ones.
pub(super) fn scan_tile(value_bytes: usize) -> usize {
    SCAN_BLOCK * (128 / value_bytes.max(1)).clamp(1, 16)
}

/// The C++ around a kernel that calls it for each index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harness {
    /// cuda/launch.cuh, whose threads take this many indices at once.
    Loop { unroll: usize, has_one_round: bool, has_few_threads: bool },
    /// cuda/scan.cuh, whose blocks take this many indices.
    Scan { tile: usize },
    /// cuda/launch_teams.cuh, whose blocks have this many threads and take one index.
    Teams { lanes: usize },
}

impl Harness {
    /// A light reduction is unrolled, so that the loads of several calls are in flight together.
    fn for_loop(work: Work, output_bytes: usize, wants_few_threads: bool) -> Self {
        const MOST_UNROLLED_BYTES: usize = 32;
        let is_light_reduction = work.grain >= LIGHT && (1..=MOST_UNROLLED_BYTES).contains(&output_bytes);
        // A launch without a result has a thread for each index, if a GPU allows so many blocks.
        let has_one_round = output_bytes == 0 && work.count <= u32::MAX as usize;
        let has_few_threads = wants_few_threads && has_one_round;
        Self::Loop { unroll: if is_light_reduction { 4 } else { 1 }, has_one_round, has_few_threads }
    }

    pub fn indices_per_thread(self) -> usize {
        match self {
            Self::Loop { unroll, .. } => unroll,
            Self::Scan { tile } => tile / SCAN_BLOCK,
            Self::Teams { .. } => 1,
        }
    }
}

/// What tells one program from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ProgramKey {
    /// A kernel that was translated from Rust.
    Kernel { type_id: TypeId, harness: Harness },
    /// A user's own C++, and the function in it to launch.
    Text { source: String, entry: &'static str },
}

/// A kernel without its type, so that the code behind a launch exists once.
#[derive(Clone, Copy)]
pub(super) struct ErasedKernel<'a> {
    pub label: Label,
    pub arguments: &'a dyn CudaArgument,
    type_id: TypeId,
    output_bytes: usize,
    wants_few_threads: bool,
    /// It is `None` for a loop, whose harness depends on its work.
    harness: Option<Harness>,
    define: Namer,
}

impl<'a> ErasedKernel<'a> {
    pub fn of_loop<K: IndexKernel<Output: Reduce>>(kernel: &'a Kernel<'_, K>) -> Self {
        Self {
            label: kernel.label,
            arguments: &kernel.body,
            type_id: TypeId::of::<K>(),
            output_bytes: K::Output::BYTES,
            wants_few_threads: kernel.wants_few_threads,
            harness: None,
            define: define_loop::<K>,
        }
    }

    /// The same kernel in another harness, for which `define` writes what it needs.
    pub fn in_harness(self, harness: Harness, define: Namer) -> Self {
        Self { harness: Some(harness), define, ..self }
    }

    pub fn program(self, argument_bytes: usize, work: Work) -> Program {
        let harness =
            self.harness.unwrap_or_else(|| Harness::for_loop(work, self.output_bytes, self.wants_few_threads));
        Program {
            key: ProgramKey::Kernel { type_id: self.type_id, harness },
            label: self.label,
            reduces: self.output_bytes > 0,
            argument_bytes,
            define: self.define,
        }
    }
}

/// What is compiled for a GPU, once. Its text is only written when it is needed.
#[derive(Clone)]
pub(super) struct Program {
    pub key: ProgramKey,
    pub label: Label,
    /// Whether the calls return anything.
    #[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
    pub reduces: bool,
    pub argument_bytes: usize,
    /// It gives the emitter the kernel's definitions, and returns the functions that the harness calls.
    define: Namer,
}

impl Program {
    pub fn of_text(entry: &'static str, source: &str) -> Self {
        let key = ProgramKey::Text { source: source.into(), entry };
        Self {
            key,
            label: Label { name: entry, module: "" },
            reduces: false,
            argument_bytes: 0,
            define: |_| String::new(),
        }
    }

    /// The name of the function to launch, which profilers show.
    pub fn entry(&self) -> String {
        let name: String = self.label.name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
        match self.key {
            ProgramKey::Kernel { .. } => format!("kernel_{name}"),
            ProgramKey::Text { .. } => name,
        }
    }

    /// The C++ of a translated kernel, which goes between a back end's prelude and its harness.
    pub fn definitions(&self, harness: Harness) -> String {
        let mut emitter = Emitter::default();
        let interface = (self.define)(&mut emitter);
        let definitions = emitter.into_source();
        let bytes = self.argument_bytes;
        let entry = self.entry();
        let items = harness.indices_per_thread();
        let has_one_round = matches!(harness, Harness::Loop { has_one_round: true, .. });
        let has_few_threads = matches!(harness, Harness::Loop { has_few_threads: true, .. });
        let bounds = if has_few_threads { "__launch_bounds__(128, 3)" } else { "" };
        format!(
            "{definitions}{interface}static_assert(sizeof(Arguments) == {bytes});
#define ENTRY {entry}
#define ITEMS {items}
#define HAS_ONE_ROUND {has_one_round}
#define LAUNCH_BOUNDS {bounds}
"
        )
    }

    /// What to tell the user if this does not compile, and uses a type that implements `Deref`.
    pub fn deref_advice(&self) -> Option<String> {
        let mut emitter = Emitter::default();
        (self.define)(&mut emitter);
        emitter.deref_advice()
    }
}

/// Defines a kernel and its reducer, and returns the functions through which a harness calls them.
pub(super) fn define_loop<K: IndexKernel<Output: Reduce>>(emitter: &mut Emitter) -> String {
    let body = Slot::new();
    let identity = Slot::new();
    let combine = Slot::new();
    // The closure is never called. It has the compiler infer which function each slot stands for.
    let _ = |kernel: &K| {
        let none = call(identity, K::Output::identity_as_helper());
        call(combine, none.combine_as_helper(call(body, kernel.call_as_helper(0))))
    };
    loop_interface(emitter, callee(body), callee(identity), callee(combine), K::cuda_type)
}

fn loop_interface(emitter: &mut Emitter, body: Namer, identity: Namer, combine: Namer, arguments: Namer) -> String {
    let body = body(emitter);
    let identity = identity(emitter);
    let combine = combine(emitter);
    let arguments = arguments(emitter);
    format!(
        "
typedef {arguments} Arguments;
INLINE auto call_kernel(const Arguments& arguments, u64 index) {{ return {body}(const_cast<Arguments&>(arguments), index); }}
INLINE auto identity() {{ return {identity}(); }}
template <class T> INLINE T combine(T left, T right) {{ return {combine}(left, right); }}
"
    )
}

/// How far a GPU's compiler goes in checking a program that it need not run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrutiny {
    /// It parses the program and checks its types, which takes a fifth of the time.
    Syntax,
    MachineCode,
}
