//! The fifth stage: prints a body as CUDA C++, with `$n` where the library fills in slot `n`.
//!
//! Each operation is a statement of its own, which fixes the order of evaluation. Its operands have the types that
//! rustc chose, and it is a function of exactly those types, so `auto` involves no C++ conversion. For instance,
//! `a.m * 2.0` as a function's result becomes:
//!
//! ```text
//! auto t1 = base(v0_a).m_m;
//! auto t2 = $0;
//! auto t3 = $1(t1, t2);
//! return t3;
//! ```
//!
//! cuda/language.cuh and cuda/sequences.cuh define `base`, `at`, `borrow` and the other functions that the text calls.

mod control;
mod expression;
mod loops;
mod mapping;
mod pattern;
mod place;
mod printer;

use crate::parse::Parameter;
use crate::tree::Function;
use printer::{Destination, Printer};

/// Ends every body, so that one whose result is `()` need not return it. Any other has returned before this.
pub const FINAL_RETURN: &str = "return {};";

pub fn body(function: &Function, parameters: &[Parameter]) -> String {
    let mut printer = Printer::default();
    for (local, parameter) in function.parameters.iter().zip(parameters) {
        printer.add_parameter(local, parameter);
    }
    printer.block(&function.body, &Destination::Return);
    printer.into_text() + FINAL_RETURN
}
