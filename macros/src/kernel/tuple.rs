//! `#[kernel(tuple)]`: a function of the places of a tuple's members, and perhaps of its properties and theirs.

use super::form::{Form, Origin, first_parameter};
use super::mark::Mark;
use crate::parse::{Declaration, refuse, short_name, without_groups};
use quote::quote;
use syn::{FnArg, Generics, Result, Signature, Type, parse_quote};

const MEMBERS: &str = "a tuple kernel takes its members' properties as one array, such as `#[near] masses: [f64; 2]`, \
                       and is launched as `kernel().reading(Atom::MASS)`";

/// Also takes the marks off the signature's parameters.
pub fn form(signature: &mut Signature) -> Result<Form> {
    let expected = "a tuple kernel's first parameter has the place of each member, such as `r: [Vec3; 2]`";
    let places_type = first_parameter(signature, expected)?.ty;
    let Type::Array(places) = without_groups(&places_type) else { return refuse(&places_type, expected) };
    let offset_type = &places.elem;
    let size = &places.len;

    let mut generics = signature.generics.clone();
    let mut origins = vec![Origin::Launch(quote!(places))];
    let tuple_type = match own_type(signature)? {
        Some(own) => {
            origins.push(Origin::Launch(quote!(tuple)));
            own
        }
        // A kernel that does not ask for the tuple's properties suits any.
        None => {
            generics.params.push(parse_quote!(AnyTuple: ::corpuscle::Aggregate));
            parse_quote!(AnyTuple)
        }
    };

    let mut member_type: Type = parse_quote!(());
    for input in signature.inputs.iter_mut().skip(origins.len()) {
        let FnArg::Typed(parameter) = input else { continue };
        origins.push(match (Mark::take(parameter), without_groups(&parameter.ty)) {
            (None, Type::Tuple(tuple)) if matches!(tuple.elems.first(), Some(Type::Reference(_))) => {
                return refuse(tuple, MEMBERS);
            }
            (None, _) => Origin::Argument,
            (Some(Mark::Near), Type::Array(members)) => {
                member_type = (*members.elem).clone();
                Origin::Launch(quote!(members))
            }
            (Some(Mark::Near), other) => return refuse(other, MEMBERS),
            (Some(Mark::Id), Type::Array(_)) => Origin::Launch(quote!(ids)),
            (Some(Mark::Id), other) => {
                return refuse(other, "a tuple kernel takes the ids of all members as one, such as `[u64; 2]`");
            }
            (Some(_), _) => return refuse(&parameter.pat, "a tuple kernel can take `#[near]` and `#[id]`"),
        });
    }
    Ok(Form {
        generics,
        kernel_trait: quote!(TupleKernel<#tuple_type, #size>),
        other_items: quote! {
            type Offset = #offset_type;
            type Member = #member_type;
            type Read = ();
        },
        call_generics: Generics::default(),
        call_parameters: quote! {
            places: #places_type,
            tuple: &mut #tuple_type,
            members: [#member_type; #size],
            ids: [u64; #size]
        },
        origins,
    })
}

/// The type of the tuple's properties: that of a second parameter by reference, unless a container has lent it.
fn own_type(signature: &Signature) -> Result<Option<Type>> {
    let is_marked = matches!(signature.inputs.get(1), Some(FnArg::Typed(second)) if Mark::is_on(second));
    let parameters = Declaration::parse(signature)?.parameters;
    let Some(second) = parameters.get(1).filter(|second| second.is_reference() && !is_marked) else { return Ok(None) };
    let name = short_name(&second.ty);
    let is_lent = ["View", "ArrayView", "GridView", "SplineView", "Atomic"].contains(&name.trim_end_matches("<>"));
    Ok((!is_lent).then(|| second.value_type().clone()))
}
