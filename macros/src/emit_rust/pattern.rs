//! Patterns.

use super::site::checked_by;
use crate::tree::{Binding, Constant, Expr, Pattern};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

/// Prints the value that patterns are matched against. If they take it apart, it must not be a reference: Rust would
/// bind references to the parts, and C++ copies.
pub fn matched_against<'a>(value: &Expr, patterns: impl IntoIterator<Item = &'a Pattern>) -> TokenStream {
    if patterns.into_iter().any(Pattern::destructures) { checked_by("by_value", value) } else { quote!(#value) }
}

impl ToTokens for Pattern {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Wildcard => quote!(_),
            Self::Binding(binding) => quote!(#binding),
            Self::Constant(constant) => quote!(#constant),
            Self::Range { start, end, is_inclusive: true } => quote!((#start..=#end)),
            Self::Range { start, end, is_inclusive: false } => quote!((#start..#end)),
            Self::Or(cases) => quote!((#(#cases)|*)),
            Self::Array(items) => quote!([#(#items),*]),
            Self::Record { path, fields } => {
                let members = fields.iter().map(|field| &field.member);
                let parts = fields.iter().map(|field| &field.content);
                match path {
                    Some(path) => quote!(#path { #(#members: #parts,)* .. }),
                    None => quote!((#(#parts,)*)),
                }
            }
        });
    }
}

impl ToTokens for Binding {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = &self.local.name;
        let mutability = self.is_mutable.then(|| quote!(mut));
        // The C++ takes the name for a new variable. With `@`, rustc refuses it if it is really that of a const.
        tokens.extend(quote!(#mutability #name @ _));
    }
}

impl ToTokens for Constant {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}
