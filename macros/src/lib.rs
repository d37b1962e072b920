//! The macros of `corpuscle`. Use them through that crate, which documents them.
//!
//! `#[kernel]` and `#[helper]` give each function a *twin*: a hidden function that kernels call in its place. The twin
//! holds the Rust that the CPU runs, the C++ for a GPU, and a list of what both read and write. It is made in stages:
//!
//! | stage | module | result |
//! |---|---|---|
//! | parse | `parse` | a `Declaration`: the signature, with a plain name for each parameter |
//! | check and lower | `lower` | the body as a `tree`, or an error at the token that is not in the language |
//! | find what is read and written | `access` | a chain of calls on `Access` for each parameter |
//! | emit Rust | `emit_rust` | the body for the CPU |
//! | emit CUDA | `emit_cuda` | the body for a GPU, with holes where rustc must supply a type, a constant or a callee |
//!
//! `twin` runs the stages and joins their results. `kernel` and `helper` put the twins among the items that they
//! expand to, and `derive` makes types usable in kernels and containers.
//!
//! To add a construct to the language, accept it in `lower`. If it can be written with constructs that exist, as
//! `if let` and iterator chains can, an arm in `lower::rewrite` is all. Otherwise add a variant to `tree`. The later
//! stages match on every variant, so rustc then lists the places to extend. tests/language/constructs.rs compares each
//! construct with plain Rust.

mod access;
mod advice;
mod derive;
mod emit_cuda;
mod emit_rust;
mod helper;
mod kernel;
mod lower;
mod names;
mod parse;
mod tree;
mod twin;

use proc_macro::TokenStream;
use syn::parse::Nothing;
use syn::parse_macro_input;

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item);
    tokens_or_error(kernel::expand(options.into(), function))
}

#[proc_macro_attribute]
pub fn helper(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as Nothing);
    let item = parse_macro_input!(item);
    tokens_or_error(helper::expand(item))
}

#[proc_macro_derive(Aggregate, attributes(position, indexable))]
pub fn derive_aggregate(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input);
    tokens_or_error(derive::aggregate(&input))
}

/// Makes one of the library's structs usable in kernels, but not storable in containers.
#[doc(hidden)]
#[proc_macro_derive(Data)]
pub fn derive_data(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input);
    tokens_or_error(derive::data(&input))
}

/// Makes tuples aggregates. The library calls it once.
#[doc(hidden)]
#[proc_macro]
pub fn tuple_aggregates(_: TokenStream) -> TokenStream {
    derive::tuples().into()
}

/// Wraps the Rust body of every twin. rustc names this macro under its error about a callee that has no twin, so the
/// name is the advice that a user sees.
#[doc(hidden)]
#[proc_macro]
pub fn kernels_can_call_only_functions_and_impls_marked_helper(body: TokenStream) -> TokenStream {
    advice::claim_callees(body.into()).into()
}

fn tokens_or_error(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}
