//! Exchanges tensors with other libraries by DLPack, without a copy.
//!
//! | to | call |
//! |---|---|
//! | let another library read properties | [`Vector::lend`](crate::Vector::lend), [`Particles::lend`](crate::Particles::lend) |
//! | let it write them too | `lend_mut` of either |
//! | let it read those of the ghosts too | [`Particles::lend_with_ghosts`](crate::Particles::lend_with_ghosts) |
//! | read its tensor in a kernel | [`Taken`] |
//!
//! # Loans
//! A loan lasts for one call of a closure, which gets a [`Tensor`] for each property. A number has the shape `[rows]`.
//! Anything else has the shape `[rows, components]`, in which the rows are adjacent, and a matrix goes row by row.
//!
//! A tensor may outlive its loan, and even its container and context. It then keeps its memory and its values, and the
//! container goes on with a copy. So drop the tensors before the closure returns, unless they are worth that copy.
//!
//! # Streams
//! On a GPU, a lent tensor is ready for whatever is queued on [`Context::cuda_stream`](crate::Context::cuda_stream), and
//! a taken one must be. A library that works on another stream needs a [`Context::wait`](crate::Context::wait) before it
//! starts. Before the closure returns, it must finish or make our stream wait for its own.

mod containers;
mod loan;
mod taken;
mod tensor;
mod vocabulary;

pub use crate::storage::TensorView;
pub use dlpark;
pub use taken::Taken;
pub use tensor::Tensor;
