//! The macros of `corpuscle`. Use them through that crate, which documents them.
//!
//! A function passes through four stages: `lower` checks it and builds the tree of `ir`, `access` finds what it
//! reads and writes, and `emit_rust` and `emit_cuda` print it. `function` joins their results.

mod access;
mod advice;
mod derive;
mod emit_cuda;
mod emit_rust;
mod function;
mod helper;
mod ir;
mod kernel;
mod lower;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;

/// The path by which generated code reaches its support in `corpuscle`.
fn runtime() -> Tokens {
    quote!(::corpuscle::__private)
}

fn finish(expansion: syn::Result<Tokens>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_derive(Aggregate, attributes(position, indexable))]
pub fn derive_aggregate(input: TokenStream) -> TokenStream {
    finish(syn::parse(input).and_then(derive::aggregate))
}

#[doc(hidden)]
#[proc_macro_derive(Data)]
pub fn derive_data(input: TokenStream) -> TokenStream {
    finish(syn::parse(input).and_then(|input| derive::data(&input)))
}

#[doc(hidden)]
#[proc_macro]
pub fn tuple_aggregates(_: TokenStream) -> TokenStream {
    derive::tuples().into()
}

/// Its name is the advice that a user sees.
#[doc(hidden)]
#[proc_macro]
pub fn kernels_can_call_only_functions_and_impls_marked_helper(body: TokenStream) -> TokenStream {
    advice::claim_callees(body.into()).into()
}

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(|item| kernel::expand(options.into(), item)))
}

#[proc_macro_attribute]
pub fn helper(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse::<syn::parse::Nothing>(options).and_then(|_| syn::parse(item)).and_then(helper::expand))
}
