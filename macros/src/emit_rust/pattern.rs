//! Patterns.

use crate::tree::{Binding, Constant, Pattern};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};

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
            Self::Reference { target, is_mutable: false, span } => quote_spanned!(*span=> &(#target)),
            Self::Reference { target, is_mutable: true, span } => quote_spanned!(*span=> &mut (#target)),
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
