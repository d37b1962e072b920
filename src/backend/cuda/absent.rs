//! Stands in for the CUDA back end in a build without it.

use super::faults::Faults;
use super::launch::Partials;
use super::memory::Strips;
use super::source::{Program, Source};
use super::{Device, KernelInfo, Side};
use crate::Result;
use crate::error::error;
use std::convert::Infallible;

fn absent<T>() -> Result<T> {
    Err(error!(Device, "this build has no CUDA support: turn on corpuscle's feature `cuda`"))
}

pub(super) fn gpus() -> Result<Vec<String>> {
    absent()
}

pub(super) fn compiler_version() -> Result<String> {
    absent()
}

/// Methods of a type that has no values.
macro_rules! never {
    ($($([$keyword:tt])? fn $name:ident $(<$generic:ident>)? ($($input:ty),*) -> $output:ty;)*) => {$(
        pub $($keyword)? fn $name $(<$generic>)? (&self, $(_: $input),*) -> $output {
            match self.never {}
        }
    )*};
}

pub(super) fn try_to_compile(_: &Program<'_>) -> Result<()> {
    absent()
}

pub(super) struct Stream {
    pub name: String,
    never: Infallible,
}

impl Stream {
    never! {
        fn synchronize() -> Result<()>;
        fn follow(&Self) -> Result<()>;
        fn allocate(Side, usize) -> Result<Option<usize>>;
        [unsafe] fn free(Side, usize) -> ();
        [unsafe] fn copy_strips(Strips) -> Result<()>;
        [unsafe] fn set_zero(usize, usize) -> Result<()>;
    }
}

pub(super) struct Gpu {
    pub ordinal: usize,
    pub stream: Stream,
    pub side_stream: Stream,
    never: Infallible,
}

impl Gpu {
    pub fn open(_: usize) -> Result<Self> {
        absent()
    }

    never! {
        fn compile_ahead(Vec<Source>, usize) -> ();
        fn kernels() -> Vec<KernelInfo>;
        fn run<T>(&Device, &Program<'_>, usize, u64) -> Result<T>;
        fn start(&Device, &Program<'_>, usize, Partials, u64) -> Result<usize>;
        fn start_text(&Device, &Program<'_>, usize, &[Vec<u8>], u64) -> Result<()>;
        fn wait(&Faults) -> Result<()>;
    }
}
