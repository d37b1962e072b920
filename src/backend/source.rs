//! The CUDA program around a kernel.

use crate::kernel::data::Packer;
use crate::kernel::emitter::{Emitter, PRELUDE};
use crate::kernel::reflect::{Slot, call};
use crate::{IndexKernel, Kernel, Reduce};
use std::any::TypeId;
use std::cell::Cell;

/// A launch without its types, so that the code behind it exists once.
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(super) struct Program<'a> {
    pub key: TypeId,
    pub label: &'static str,
    pub arguments: &'a [u8],
    define: fn() -> String,
}

/// Lends this thread's buffer, so that a launch does not allocate.
pub(super) fn with_arguments<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut buffer = BUFFER.take();
    let result = work(&mut buffer);
    BUFFER.set(buffer);
    result
}

fn define<K: IndexKernel<Output: Reduce>>() -> String {
    let (body, identity, combine) = (Slot::new(), Slot::new(), Slot::new());
    let _ = |kernel: &K| {
        let none = call(identity, K::Output::identity_as_helper());
        call(combine, none.combine_as_helper(call(body, kernel.call_as_helper(0))))
    };
    let mut emitter = Emitter::default();
    let (body, identity, combine) = (emitter.callee(body), emitter.callee(identity), emitter.callee(combine));
    let arguments = emitter.type_of::<K>();
    let definitions = emitter.into_source();
    format!(
        "{definitions}
typedef {arguments} Arguments;
INLINE auto call_kernel(const Arguments& arguments, u64 index) {{ return {body}(const_cast<Arguments&>(arguments), index); }}
INLINE auto identity() {{ return {identity}(); }}
template <class T> INLINE T combine(T left, T right) {{ return {combine}(left, right); }}
"
    )
}

impl<'a> Program<'a> {
    pub fn of<K: IndexKernel<Output: Reduce>>(kernel: &Kernel<'_, K>, arguments: &'a [u8]) -> Self {
        Self { key: TypeId::of::<K>(), label: kernel.label, arguments, define: define::<K> }
    }

    /// The name that profilers show.
    pub fn entry(&self) -> String {
        self.label
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
            .fold("kernel_".into(), |name, c| format!("{name}{c}"))
    }

    pub fn source(&self) -> String {
        let (definitions, bytes, entry) = ((self.define)(), self.arguments.len(), self.entry());
        let launch = include_str!("../../cuda/launch.cuh");
        format!("{PRELUDE}{definitions}static_assert(sizeof(Arguments) == {bytes});\n#define ENTRY {entry}\n{launch}")
    }
}

impl<K: IndexKernel<Output: Reduce>> Kernel<'_, K> {
    /// The CUDA C++ that a GPU runs for this kernel, for reading. Its form may change in any release.
    pub fn cuda_source(&self) -> String {
        with_arguments(|arguments| {
            Packer::pack(&self.body, 0, arguments);
            Program::of(self, arguments).source()
        })
    }
}
