//! `#[kernel]`: a function of one element of a container.

use super::form::{Form, Origin, PairDataAccess, first_parameter, pair_data_access};
use super::mark::Mark;
use crate::names::runtime;
use crate::parse::{refuse, short_name, without_groups};
use quote::quote;
use syn::{FnArg, GenericArgument, PathArguments, Result, Signature, Type, parse_quote};

/// Also takes the marks off the signature's parameters.
pub fn form(signature: &mut Signature) -> Result<Form> {
    let expected = "a kernel's first parameter is its element, such as `atom: &mut Atom`";
    let first = first_parameter(signature, expected)?;
    if !first.is_reference() {
        return refuse(&first.ty, expected);
    }
    let element_type = first.value_type();

    let runtime = runtime();
    let mut marks = Vec::new();
    for input in signature.inputs.iter_mut().skip(1) {
        let FnArg::Typed(parameter) = input else { continue };
        marks.push((Mark::take(parameter), (*parameter.ty).clone()));
    }
    // To the launch, a view of the neighbours or a sum over them is one more kind of index.
    let last_type_of = |wanted: Mark| marks.iter().rfind(|(mark, _)| *mark == Some(wanted)).map(|(_, ty)| ty.clone());
    let sum_type = last_type_of(Mark::Sum);
    if let Some(ty) = sum_type.as_ref().filter(|_| last_type_of(Mark::Near).is_some()) {
        return refuse(ty, "a kernel takes either a `#[sum]` over its neighbours, or its neighbours as `#[near]`");
    }
    let takes_sum = sum_type.is_some();
    let near_type = last_type_of(Mark::Near).or(sum_type.map(|ty| parse_quote!(#runtime::Summed<#ty>)));
    let index_type = near_type.clone().or_else(|| last_type_of(Mark::Index));

    let mut origins = vec![Origin::Launch(quote!(element))];
    for (mark, ty) in &marks {
        origins.push(match mark {
            Some(Mark::Id) => {
                check_id_type(ty)?;
                Origin::Launch(quote!(#runtime::HasId::id(&id)))
            }
            Some(Mark::Image) => Origin::Launch(quote!(#runtime::HasId::image(&id))),
            Some(Mark::Index) if near_type.as_ref().is_some_and(|near| short_name(near) != short_name(ty)) => {
                Origin::Launch(quote!(#runtime::Surroundings::own_index(&index)))
            }
            Some(Mark::Index | Mark::Near) => Origin::Launch(quote!(index)),
            Some(Mark::Sum) => Origin::Launch(quote!(index.total())),
            Some(Mark::PairData) => pair_data_origin(ty, last_type_of(Mark::Near))?,
            None => Origin::Argument,
        });
    }

    // A kernel that does not ask for its index is generic over it, and so suits every container.
    let mut generics = signature.generics.clone();
    if index_type.is_none() {
        generics.params.push(parse_quote!(AnyIndex: #runtime::Data));
    }
    let index_type = index_type.unwrap_or_else(|| parse_quote!(AnyIndex));
    let takes_pair_data = pair_data_access(signature, &origins)?.is_some();
    Ok(Form {
        generics,
        kernel_trait: quote!(ElementKernel<#index_type>),
        other_items: quote! {
            type Element = #element_type;
            const TAKES_SUM: bool = #takes_sum;
            const TAKES_PAIR_DATA: bool = #takes_pair_data;
        },
        call_generics: parse_quote!(<AnyId: #runtime::HasId>),
        call_parameters: quote!(element: &mut #element_type, index: #index_type, id: AnyId),
        origins,
    })
}

fn pair_data_origin(ty: &Type, near_type: Option<Type>) -> Result<Origin> {
    if near_type.is_none_or(|near| matches!(short_name(&near).as_str(), "NearMut<>" | "Stencil<>")) {
        return refuse(ty, "`#[pair_data]` is for a pair kernel, or for one that takes a `Near` as `#[near]`");
    }
    if let Type::Path(path) = without_groups(ty)
        && let Some(last) = path.path.segments.last().filter(|last| last.ident == "PairValues")
        && let PathArguments::AngleBracketed(arguments) = &last.arguments
        && let Some(GenericArgument::Type(value_type)) = arguments.args.first()
    {
        return Ok(Origin::PairData { value_type: Box::new(value_type.clone()), access: PairDataAccess::ByCursor });
    }
    refuse(
        ty,
        "beside a `Near`, a kernel takes the values of all its pairs, as in `#[pair_data] weights: PairValues<f64>`",
    )
}

/// Refuses the likely wrong types. Any other may be an alias of `u64`, and is left to rustc.
fn check_id_type(ty: &Type) -> Result<()> {
    match short_name(ty).as_str() {
        "usize" | "u32" | "i32" | "i64" => refuse(ty, "an id is a `u64`"),
        _ => Ok(()),
    }
}
