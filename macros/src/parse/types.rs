//! What can be told from the spelling of a type.

use syn::{GenericParam, Generics, Ident, Type};

/// Looks through parentheses, and through the invisible groups that `macro_rules!` puts around a type.
pub fn without_groups(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => without_groups(&group.elem),
        Type::Paren(inner) => without_groups(&inner.elem),
        other => other,
    }
}

/// The last name in a type's path, behind any reference, with `<>` if it has arguments. So `&corpuscle::View<f64>`
/// gives `View<>`. A type without a path gives an empty string.
///
/// An alias hides the name, so this serves only to improve messages.
pub fn short_name(ty: &Type) -> String {
    match ty {
        Type::Reference(reference) => short_name(&reference.elem),
        Type::Group(group) => short_name(&group.elem),
        Type::Path(path) => match path.path.segments.last() {
            Some(last) if last.arguments.is_none() => last.ident.to_string(),
            Some(last) => format!("{}<>", last.ident),
            None => String::new(),
        },
        _ => String::new(),
    }
}

/// The names of the type and const parameters, to be passed on as arguments.
pub fn generic_names(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}
