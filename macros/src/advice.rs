//! Messages for common mistakes, where rustc's own would name only generated code.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use syn::{Error, Result, Type};

/// The last name in a type's path, behind any reference, with `<>` if it has arguments.
pub fn name_of(ty: &Type) -> String {
    match ty {
        Type::Reference(reference) => name_of(&reference.elem),
        Type::Group(group) => name_of(&group.elem),
        Type::Path(path) => {
            let name =
                |last: &syn::PathSegment| format!("{}{}", last.ident, if last.arguments.is_none() { "" } else { "<>" });
            path.path.segments.last().map(name).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn check(ty: &Type, advice: &[(&[&str], &str)]) -> Result<()> {
    let found = advice.iter().find(|(names, _)| names.contains(&name_of(ty).as_str()));
    found.map_or(Ok(()), |(_, message)| Err(Error::new_spanned(ty, message)))
}

pub fn check_field(ty: &Type) -> Result<()> {
    check(
        ty,
        &[
            (&["Vec<>"], "a property cannot be a `Vec`: write `List<T>`, or `BoundedList<T, N>` if kernels add to it"),
            (
                &["String", "HashMap<>", "BTreeMap<>"],
                "kernels cannot use this: write `HostOnly<..>` around it to keep it on the host",
            ),
        ],
    )
}

pub fn check_argument(ty: &Type) -> Result<()> {
    check(
        ty,
        &[(
            &["Vec<>"],
            "a kernel takes a table as `&View<T>`: put it in a `Vector`, and pass `&vector.to_kernel(All)?`",
        )],
    )
}

/// Has the name of each callee come from the macro that is running, which rustc then names under its errors about them.
pub fn claim_callees(body: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = body.into_iter().collect();
    for k in 0..tokens.len() {
        let claimed = match &tokens[k] {
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), claim_callees(group.stream()));
                inner.set_span(group.span());
                tokens[k] = inner.into();
                continue;
            }
            // It follows the function's name and two colons.
            TokenTree::Ident(name) if name == "as_helper" && k >= 3 => k - 3,
            TokenTree::Ident(name) if name.to_string().ends_with("_as_helper") => k,
            _ => continue,
        };
        let place = tokens[claimed].span();
        tokens[claimed].set_span(Span::call_site().located_at(place));
    }
    tokens.into_iter().collect()
}
