//! The functions of floats, from operations that IEEE 754 fixes, so with the same bits on every back end.
//!
//! Each function reduces its argument to a short interval, and sums a series there. Where one float would lose too many
//! bits, it carries two. The order of the operations is part of the result: any change to it changes users' runs.
//!
//! Special arguments take the usual path too, and a last choice replaces the result, since a CPU can vectorise that.
//!
//! `exp`, `ln`, `powf`, `sin` and `cos` compute in `f64`. The others compute in the precision of their argument.

mod double_double;
mod error_function;
mod exponential;
mod fits;
mod hyperbolic;
mod inverse_trigonometric;
mod layout;
mod logarithm;
mod roots;
mod series;
mod trigonometric;

pub use error_function::{erf, erfc};
pub(super) use exponential::{exp, exp_m1, exp2, powf};
pub(super) use hyperbolic::{cosh, sinh, tanh};
pub(super) use inverse_trigonometric::{acos, asin, atan2};
pub(super) use layout::{Binade, is_single, power_of_two};
pub(super) use logarithm::{ln, ln_1p, log2, log10};
pub(super) use roots::{cbrt, hypot};
pub(super) use trigonometric::{cos, sin, tan};
