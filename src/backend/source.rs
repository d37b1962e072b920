//! The CUDA program around a kernel.

use super::launch::{LIGHT, Scanned, Work};
use crate::kernel::data::CudaArgument;
use crate::kernel::emitter::{Emitter, Namer, PRELUDE};
use crate::kernel::packer::Packer;
use crate::kernel::reflect::callee;
use crate::kernel::reflect::{Slot, call};
use crate::{Aggregate, IndexKernel, Kernel, Reduce};
use std::any::TypeId;

/// What calls the kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Driver {
    /// cuda/launch.cuh, whose threads take this many indices at once.
    Loop { unroll: usize },
    /// cuda/scan.cuh, whose blocks take this many indices.
    Scan { tile: usize },
    /// The user's own C++.
    Text,
}

pub(super) const SCAN_BLOCK: usize = 256;

impl Driver {
    /// A thread holds its values in registers.
    pub fn scan_tile<T>() -> usize {
        SCAN_BLOCK * (128 / size_of::<T>().max(1)).clamp(1, 16)
    }
}

/// The type of a kernel and its driver, or the user's C++ with the name of its entry.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Type(TypeId, Driver),
    Text(String, &'static str),
}

/// A kernel without its type, so that the code behind a launch exists once.
#[derive(Clone, Copy)]
pub(super) struct Erased<'a> {
    pub label: &'static str,
    pub arguments: &'a dyn CudaArgument,
    type_id: TypeId,
    output_bytes: usize,
    scan_tile: Option<usize>,
    define: Namer,
}

/// A program without arguments.
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(super) struct Source {
    pub key: Key,
    pub label: &'static str,
    pub text: String,
}

/// A kernel with its driver and its packed arguments.
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(super) struct Program<'a> {
    pub key: Key,
    pub label: &'static str,
    pub arguments: &'a [u8],
    pub driver: Driver,
    pub reduces: bool,
    define: Namer,
}

fn glue(emitter: &mut Emitter, parts: [Namer; 4]) -> String {
    let [body, identity, combine, arguments] = parts.map(|namer| namer(emitter));
    format!(
        "
typedef {arguments} Arguments;
INLINE auto call_kernel(const Arguments& arguments, u64 index) {{ return {body}(const_cast<Arguments&>(arguments), index); }}
INLINE auto identity() {{ return {identity}(); }}
template <class T> INLINE T combine(T left, T right) {{ return {combine}(left, right); }}
"
    )
}

fn define_loop<K: IndexKernel<Output: Reduce>>(emitter: &mut Emitter) -> String {
    let (body, identity, combine) = (Slot::new(), Slot::new(), Slot::new());
    let _ = |kernel: &K| {
        let none = call(identity, K::Output::identity_as_helper());
        call(combine, none.combine_as_helper(call(body, kernel.call_as_helper(0))))
    };
    glue(emitter, [callee(body), callee(identity), callee(combine), K::cuda_type])
}

fn define_scan<K: Scanned>(emitter: &mut Emitter) -> String {
    let put = Slot::new();
    // SAFETY: the closure is never called.
    let _ = |kernel: &K, total: K::Output| call(put, unsafe { kernel.put_as_helper(0, total, total) });
    let (put, bytes) = (callee(put)(emitter), size_of::<K::Output>());
    format!("{}#define PUT {put}\n#define WORDS {}\n", define_loop::<K>(emitter), bytes.div_ceil(4))
}

impl<'a> Erased<'a> {
    pub fn of_loop<K: IndexKernel<Output: Reduce>>(kernel: &'a Kernel<'_, K>) -> Self {
        let (type_id, output_bytes) = (TypeId::of::<K>(), K::Output::BYTES);
        Self {
            label: kernel.label,
            arguments: &kernel.body,
            type_id,
            output_bytes,
            scan_tile: None,
            define: define_loop::<K>,
        }
    }

    pub fn of_scan<K: Scanned>(kernel: &'a Kernel<'_, K>) -> Self {
        Self { scan_tile: Some(Driver::scan_tile::<K::Output>()), define: define_scan::<K>, ..Self::of_loop(kernel) }
    }

    pub fn program<'b>(self, arguments: &'b [u8], work: Work) -> Program<'b> {
        let (reduces, is_light) = (self.output_bytes > 0, work.grain >= LIGHT && self.output_bytes <= 32);
        let driver = self
            .scan_tile
            .map_or(Driver::Loop { unroll: if reduces && is_light { 4 } else { 1 } }, |tile| Driver::Scan { tile });
        Program {
            key: Key::Type(self.type_id, driver),
            label: self.label,
            arguments,
            driver,
            reduces,
            define: self.define,
        }
    }
}

impl Program<'_> {
    pub fn of_text(label: &'static str, source: &str) -> Self {
        let key = Key::Text(source.into(), label);
        Self { key, label, arguments: &[], driver: Driver::Text, reduces: false, define: |_| String::new() }
    }

    /// The name that profilers show.
    pub fn entry(&self) -> String {
        let prefix = if self.driver == Driver::Text { "" } else { "kernel_" };
        prefix.chars().chain(self.label.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_')).collect()
    }

    /// What to tell the user if this does not compile, and uses a type that implements `Deref`.
    pub fn deref_advice(&self) -> Option<String> {
        let mut emitter = Emitter::default();
        (self.define)(&mut emitter);
        emitter.deref_advice()
    }

    pub fn source(&self) -> String {
        let (constant, driver) = match (&self.key, self.driver) {
            (Key::Text(text, _), _) => {
                return format!("{PRELUDE}{}#line 1\n{text}", include_str!("../../cuda/view.cuh"));
            }
            (_, Driver::Loop { unroll }) => (unroll, include_str!("../../cuda/launch.cuh")),
            (_, Driver::Scan { tile }) => (tile / SCAN_BLOCK, include_str!("../../cuda/scan.cuh")),
            (_, Driver::Text) => unreachable!("the key of a text holds it"),
        };
        let mut emitter = Emitter::default();
        let (glue, bytes, entry) = ((self.define)(&mut emitter), self.arguments.len(), self.entry());
        let (definitions, warp) = (emitter.into_source(), include_str!("../../cuda/warp.cuh"));
        format!(
            "{PRELUDE}{definitions}{glue}static_assert(sizeof(Arguments) == {bytes});
#define ENTRY {entry}
#define ITEMS {constant}
#ifdef __CUDACC__
{warp}{driver}#endif
"
        )
    }
}

impl<K: IndexKernel<Output: Reduce>> Kernel<'_, K> {
    /// The CUDA C++ that a GPU runs for this kernel, for reading. Its form may change in any release.
    #[doc(hidden)]
    pub fn cuda_source(&self) -> String {
        let mut arguments = Vec::new();
        Packer::pack(&self.body, 0, &mut arguments);
        Erased::of_loop(self).program(&arguments, Work::heavy(0)).source()
    }
}
