//! What differs among the forms of a kernel.

use crate::parse::{Declaration, Parameter, refuse};
use proc_macro2::TokenStream;
use syn::{Generics, Result, Signature};

/// How a launch calls a kernel: through the method `call` of one of the library's kernel traits.
pub struct Form {
    /// The generic parameters of the impl of that trait.
    pub generics: Generics,
    /// The trait, with its arguments.
    pub kernel_trait: TokenStream,
    /// Its items other than `Output` and `call`.
    pub other_items: TokenStream,
    /// The generic parameters of `call`.
    pub call_generics: Generics,
    /// The parameters of `call` that follow `&self`.
    pub call_parameters: TokenStream,
    /// The origin of each of the kernel's first parameters. The rest are arguments.
    pub origins: Vec<Origin>,
}

/// Where the value of one of a kernel's parameters comes from.
pub enum Origin {
    /// The launch supplies it, as this expression of the parameters of `call`.
    Launch(TokenStream),
    /// The user passes it to the function that binds the kernel.
    Argument,
}

impl Form {
    pub fn origin(&self, position: usize) -> &Origin {
        self.origins.get(position).unwrap_or(&Origin::Argument)
    }
}

/// The parameter that every form must have. `expected` is the message if there is none.
pub fn first_parameter(signature: &Signature, expected: &str) -> Result<Parameter> {
    match Declaration::parse(signature)?.parameters.into_iter().next() {
        Some(first) if first.name != "self" => Ok(first),
        _ => refuse(&signature.ident, expected),
    }
}
