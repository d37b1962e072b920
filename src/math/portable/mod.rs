//! `exp`, `ln`, `powf`, `sin` and `cos` from operations that IEEE 754 fixes, so with the same bits on every back end.
//!
//! Each function reduces its argument to a short interval, and sums a series there. Where one `f64` would lose too many
//! bits, it carries two. The order of the operations is part of the result: any change to it changes users' runs.
//!
//! Special arguments take the usual path too, and a last choice replaces the result, since a CPU can vectorise that.

mod double_double;
mod exponential;
mod series;
mod trigonometric;

pub(super) use exponential::{exp, ln, powf};
pub(super) use trigonometric::{cos, sin};
