//! `#[kernel]`: a function of one element of a container.

use super::form::{Form, Origin, first_parameter};
use crate::names::runtime;
use crate::parse::{refuse, short_name};
use quote::quote;
use syn::{Attribute, FnArg, PatType, Result, Signature, Type, parse_quote};

/// An attribute that asks the launch to supply a parameter.
#[derive(Clone, Copy)]
enum Mark {
    Id,
    /// `#[index]` or `#[near]`. To the launch, a view of the neighbours is one more kind of index.
    Index,
}

/// Also takes the marks off the signature's parameters.
pub fn form(signature: &mut Signature) -> Result<Form> {
    let expected = "a kernel's first parameter is its element, such as `atom: &mut Atom`";
    let first = first_parameter(signature, expected)?;
    if !first.is_reference() {
        return refuse(&first.ty, expected);
    }
    let element_type = first.value_type();

    let mut origins = vec![Origin::Launch(quote!(element))];
    let mut index_type = None;
    for input in signature.inputs.iter_mut().skip(1) {
        let FnArg::Typed(parameter) = input else { continue };
        origins.push(match take_mark(parameter) {
            Some(Mark::Id) => {
                check_id_type(&parameter.ty)?;
                Origin::Launch(quote!(id))
            }
            Some(Mark::Index) => {
                index_type = Some((*parameter.ty).clone());
                Origin::Launch(quote!(index))
            }
            None => Origin::Argument,
        });
    }

    // A kernel that does not ask for its index is generic over it, and so suits every container.
    let mut generics = signature.generics.clone();
    if index_type.is_none() {
        let runtime = runtime();
        generics.params.push(parse_quote!(AnyIndex: #runtime::Data));
    }
    let index_type = index_type.unwrap_or_else(|| parse_quote!(AnyIndex));
    Ok(Form {
        generics,
        kernel_trait: quote!(ElementKernel<#index_type>),
        other_items: quote!(type Element = #element_type;),
        call_parameters: quote!(element: &mut #element_type, index: #index_type, id: u64),
        origins,
    })
}

fn take_mark(parameter: &mut PatType) -> Option<Mark> {
    let position = parameter.attrs.iter().position(|attribute| as_mark(attribute).is_some())?;
    as_mark(&parameter.attrs.remove(position))
}

fn as_mark(attribute: &Attribute) -> Option<Mark> {
    match attribute.path().get_ident()?.to_string().as_str() {
        "id" => Some(Mark::Id),
        "index" | "near" => Some(Mark::Index),
        _ => None,
    }
}

/// Refuses the likely wrong types. Any other may be an alias of `u64`, and is left to rustc.
fn check_id_type(ty: &Type) -> Result<()> {
    match short_name(ty).as_str() {
        "usize" | "u32" | "i32" | "i64" => refuse(ty, "an id is a `u64`"),
        _ => Ok(()),
    }
}
