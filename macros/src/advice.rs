//! Messages for common mistakes, where rustc's own would name only generated code.

use crate::names::{FREE_TWIN, METHOD_TWIN_SUFFIX};
use crate::parse::{refuse, short_name, without_groups};
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Result, Type};

/// Refuses the standard collections as the type of a property.
pub fn check_property(ty: &Type) -> Result<()> {
    match short_name(ty).as_str() {
        "Vec<>" => {
            refuse(ty, "a property cannot be a `Vec`: write `List<T>`, or `BoundedList<T, N>` if kernels add to it")
        }
        "Option<>" => refuse(ty, "a property cannot be an `Option`: keep a `bool` beside the value"),
        "String" | "HashMap<>" | "BTreeMap<>" => {
            refuse(ty, "kernels cannot use this: write `HostOnly<..>` around it to keep it on the host")
        }
        _ => Ok(()),
    }
}

/// Refuses a `Vec`, a slice or an `Option` of a reference as the type of a kernel's argument.
pub fn check_argument(ty: &Type) -> Result<()> {
    let is_slice = match without_groups(ty) {
        Type::Reference(reference) => matches!(without_groups(&reference.elem), Type::Slice(_)),
        _ => false,
    };
    if short_name(ty) == "Vec<>" || is_slice {
        let message = "a kernel takes a table as `&View<T>`: put it in a `Vector`, and pass `&*vector.to_kernel(All)?`";
        return refuse(ty, message);
    }
    if short_name(ty) == "Option<>" && ty.to_token_stream().to_string().replace(' ', "").contains("<&") {
        return refuse(ty, "a kernel's argument cannot hold a reference: write `Option<T>` or `&Option<T>`");
    }
    Ok(())
}

/// Makes the name of each callee come from the macro that is running. If a callee has no twin, rustc then adds a note
/// with that macro's name to its error.
pub fn claim_callees(body: TokenStream) -> TokenStream {
    /// In `speed::as_helper`, the name that rustc fails to find comes before the two colons.
    const TOKENS_BACK_TO_FUNCTION: usize = 3;

    let mut tokens: Vec<TokenTree> = body.into_iter().collect();
    for position in 0..tokens.len() {
        match &tokens[position] {
            TokenTree::Group(group) => {
                let mut claimed = Group::new(group.delimiter(), claim_callees(group.stream()));
                claimed.set_span(group.span());
                tokens[position] = claimed.into();
            }
            TokenTree::Ident(name) if name == FREE_TWIN && position >= TOKENS_BACK_TO_FUNCTION => {
                claim(&mut tokens[position - TOKENS_BACK_TO_FUNCTION]);
            }
            TokenTree::Ident(name) if name.to_string().ends_with(METHOD_TWIN_SUFFIX) => claim(&mut tokens[position]),
            _ => {}
        }
    }
    tokens.into_iter().collect()
}

fn claim(token: &mut TokenTree) {
    token.set_span(Span::call_site().located_at(token.span()));
}
