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
mod element;
mod expression;
mod loops;
mod mapping;
mod origin;
mod pattern;
mod place;
mod printer;

use crate::parse::Parameter;
use crate::tree::Function;
use element::Element;
use printer::{Destination, Printer};

/// Ends every body, so that one whose result is `()` need not return it. Any other has returned before this.
pub const FINAL_RETURN: &str = "return {};";

pub struct Body {
    pub text: String,
    /// Whether it asks its first parameter where the element is stored.
    pub uses_origin_of_element: bool,
}

/// `has_element` says that the first parameter is the element of a kernel.
pub fn body(function: &Function, parameters: &[Parameter], has_element: bool) -> Body {
    let mut printer = printer_for(function, parameters);
    if has_element && !parameters[0].is_mutable {
        printer.element = Some(Element::new(function.parameters[0].clone(), parameters[0].is_mutable_reference()));
    }
    printer.block(&function.body, &Destination::Return);

    let with_origins = printer.element.take().and_then(|element| text_with_origins(function, parameters, element));
    let uses_origin_of_element = with_origins.is_some();
    Body { text: with_origins.unwrap_or_else(|| printer.into_text()) + FINAL_RETURN, uses_origin_of_element }
}

/// Prints the body anew, if any part of its element may stay in the planes.
fn text_with_origins(function: &Function, parameters: &[Parameter], element: Element) -> Option<String> {
    let mut printer = printer_for(function, parameters);
    if !printer.define_origins_of_element(element) {
        return None;
    }
    // From here on the element is a plain reference.
    let local = &function.parameters[0];
    let reference = printer.define("auto", format!("corpuscle::without_origin({local})"));
    printer.line(format!("{{ auto {local} = {reference};"));
    printer.block(&function.body, &Destination::Return);
    printer.line("}");
    Some(printer.into_text())
}

fn printer_for(function: &Function, parameters: &[Parameter]) -> Printer {
    let mut printer = Printer::default();
    printer.indexed_locals.clone_from(&function.indexed_locals);
    for (local, parameter) in function.parameters.iter().zip(parameters) {
        printer.add_parameter(local, parameter);
    }
    printer
}
