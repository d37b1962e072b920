//! The names that separate expansions must agree on.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Member};

/// The path by which generated code reaches its support in `corpuscle`.
pub fn runtime() -> TokenStream {
    quote!(::corpuscle::__private)
}

/// Makes errors in these tokens point at `span`, without a change in what their names mean.
pub fn relocate(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

/// The twin of a free function `speed` is `speed::as_helper`.
pub const FREE_TWIN: &str = "as_helper";

/// The twin of a method `speed` is `speed_as_helper`.
pub const METHOD_TWIN_SUFFIX: &str = "_as_helper";

pub fn free_twin(function: &Ident) -> Ident {
    Ident::new(FREE_TWIN, function.span())
}

pub fn method_twin(method: &Ident) -> Ident {
    format_ident!("{}{}", method, METHOD_TWIN_SUFFIX, span = method.span())
}

/// A field's name without `r#`, or its number.
pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// The FNV-1a hash of a field's name. A function passes it as a const parameter to ask a type about that field, since
/// a const parameter cannot be a string.
pub fn member_key(member: &Member) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    member_name(member).bytes().fold(OFFSET_BASIS, |key, byte| (key ^ u64::from(byte)).wrapping_mul(PRIME))
}

/// The C++ name of a function, a type or a local. The caller adds to it, so that it cannot be a keyword.
pub fn cuda_name(name: &Ident) -> String {
    in_ascii(&name.unraw().to_string())
}

/// The C++ name of a field.
pub fn cuda_member(member: &Member) -> String {
    format!("m_{}", in_ascii(&member_name(member)))
}

/// Spells out each letter that NVRTC may not accept, so that `ρ` becomes `U3c1`.
fn in_ascii(name: &str) -> String {
    let spell = |letter: char| if letter.is_ascii() { letter.to_string() } else { format!("U{:x}", u32::from(letter)) };
    name.chars().map(spell).collect()
}
