//! The fourth stage: prints the body that the CPU runs.
//!
//! It also ties every slot to its expression, so that the Rust and the C++ share one type inference. For instance,
//! `f(2.0)` becomes `call(slot1, f::as_helper(value(slot0, 2.0)))`. The library's `call` and `value` return their
//! second argument, and their signatures make rustc infer the type of the first.
//!
//! The nodes of the tree implement `ToTokens` here, so that `#node` in a `quote!` prints one as Rust.

mod control;
mod expression;
mod pattern;
mod site;

use crate::tree::{Block, Function, Label, Statement};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Lifetime;

/// The twin has more to do after the body. So the body is a labelled block, and `return` leaves only that.
pub fn body(function: &Function) -> TokenStream {
    let label = Label::BODY;
    let block = &function.body;
    quote!(#label: #block)
}

impl ToTokens for Label {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        Lifetime::new(&format!("'label{}", self.0), Span::mixed_site()).to_tokens(tokens);
    }
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { statements, tail } = self;
        tokens.extend(quote!({ #(#statements)* #tail }));
    }
}

impl ToTokens for Statement {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Let { pattern, annotation, value } => {
                let annotation = annotation.as_ref().map(|ty| quote!(: #ty));
                quote!(let #pattern #annotation = #value;)
            }
            Self::LetElse { pattern, annotation, value, otherwise } => {
                let annotation = annotation.as_ref().map(|ty| quote!(: #ty));
                quote!(let #pattern #annotation = #value else #otherwise;)
            }
            Self::Declare { binding, annotation, .. } => {
                let annotation = annotation.as_ref().map(|ty| quote!(: #ty));
                quote!(let #binding #annotation;)
            }
            Self::Expr(expression) => quote!(#expression;),
        });
    }
}
