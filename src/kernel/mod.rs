//! The traits that generated code implements, and the support that it calls.
//!
//! The macros turn each kernel and helper into a *twin*: Rust for the CPU, whose result also carries the function's C++
//! and what it reads and writes. [`reflect`] explains how. [`aggregate`] explains how values lie in memory, and
//! [`task`] what keeps pointers into that memory from outliving a launch.
//!
//! The files are declared from the bottom up, and each imports only earlier ones.

// What needs no other part of the module.
pub mod access;
pub mod bound;
pub mod format;
pub mod label;
pub mod nested;
pub mod packer;
pub mod scalar;
pub mod stored;
pub mod task;
pub mod unrolling;

pub mod emitter;

// Values that kernels can hold, and functions that they can call.
pub mod copies;
pub mod data;

pub mod reflect;

pub mod fault;

pub mod language;
pub mod message;
pub mod operators;
pub mod option;
pub mod references;

// Values that containers can store.
pub mod aggregate;
pub mod view;

pub mod image;
pub mod property;
pub mod wire;

pub mod primitives;
pub mod reduce;
pub mod sequences;
pub mod values;

// Kernels, and the rows that they run on.
pub mod raw;
pub mod supplied;

pub mod pair_slot;

pub mod forms;

pub mod masks;

pub mod team;

pub mod team_totals;

pub use bound::Kernel;
pub use forms::{ElementKernel, IndexKernel, PairKernel, TupleKernel};
