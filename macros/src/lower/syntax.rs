//! Questions about the user's syntax that several files ask.

use crate::parse::{find_attribute, refuse};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, Ident, Result};

/// Looks through parentheses, and through the invisible groups that `macro_rules!` puts around an expression.
pub fn without_parentheses(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(inner) => without_parentheses(&inner.expr),
        Expr::Group(inner) => without_parentheses(&inner.expr),
        other => other,
    }
}

/// A macro cannot look a name up, so it takes one with a capital for a type, a variant or a const.
pub fn is_capitalised(name: &Ident) -> bool {
    name.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

/// Whether it names one of the types that have no capital.
pub fn is_primitive(name: &Ident) -> bool {
    const PRIMITIVES: [&str; 13] =
        ["f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool"];
    PRIMITIVES.iter().any(|primitive| name == primitive)
}

/// The name of every local that a rewrite adds begins with this. Lowering finds locals by their names alone.
pub const GENERATED_PREFIX: &str = "_generated";

pub fn is_generated(expression: &Expr) -> bool {
    let Expr::Path(path) = expression else { return false };
    path.path.get_ident().is_some_and(|name| name.to_string().starts_with(GENERATED_PREFIX))
}

/// Errors in tokens with this span point at the user's, but their locals are hidden from the user's.
pub fn hidden_at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

/// The Rust and the C++ must have the same statements, but rustc would apply `#[cfg]` to the Rust alone.
pub fn refuse_cfg(attributes: &[Attribute]) -> Result<()> {
    match find_attribute(attributes, "cfg") {
        Some(attribute) => refuse(attribute, "`#[cfg]` cannot be used inside a kernel: put it on a helper or a const"),
        None => Ok(()),
    }
}
