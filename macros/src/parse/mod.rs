//! The first stage: reads signatures and types, as far as their syntax tells.

mod declaration;
mod types;

pub use declaration::{Declaration, Parameter};
pub use types::{generic_names, short_name, without_groups};

use quote::ToTokens;

/// Fails with an error that points at some of the user's tokens.
pub fn refuse<T>(tokens: impl ToTokens, message: &str) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

/// The first attribute with this name.
pub fn find_attribute<'a>(attributes: &'a [syn::Attribute], name: &str) -> Option<&'a syn::Attribute> {
    attributes.iter().find(|attribute| attribute.path().is_ident(name))
}
