//! What differs among the forms of a kernel.

use crate::parse::{Declaration, Parameter, refuse};
use proc_macro2::TokenStream;
use syn::{Generics, Result, Signature, Type};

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
    /// The user passes a `PairData` of this type there, and the launch supplies what that has for its pairs.
    PairData { value_type: Box<Type>, access: PairDataAccess },
}

#[derive(Clone, Copy, PartialEq)]
pub enum PairDataAccess {
    /// A pair kernel takes the value of its pair by `&`, or by `&mut`.
    Read,
    Write,
    /// A kernel with a `Near` takes `PairValues`.
    ByCursor,
}

/// How a kernel takes pair data, if it does. It may take only one.
pub fn pair_data_access(signature: &Signature, origins: &[Origin]) -> Result<Option<PairDataAccess>> {
    let mut accesses = origins.iter().filter_map(|origin| match origin {
        Origin::PairData { access, .. } => Some(*access),
        _ => None,
    });
    match (accesses.next(), accesses.next()) {
        (first, None) => Ok(first),
        _ => refuse(&signature.ident, "a kernel takes one `#[pair_data]`: put the values into one struct"),
    }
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
