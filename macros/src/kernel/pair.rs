//! `#[kernel(pair)]`: a function of the separation of two particles, and perhaps of the particles.

use super::form::{Form, Origin, PairDataAccess, first_parameter, pair_data_access};
use super::mark::Mark;
use super::symmetry::Symmetry;
use crate::names::runtime;
use crate::parse::{Declaration, Parameter, refuse, short_name, without_groups};
use quote::quote;
use syn::{FnArg, Generics, Pat, PatType, Result, Signature, Type, parse_quote};

/// The types of a pair's particles.
struct ParticleTypes {
    this: Type,
    other: Type,
}

/// Also gives each of the two particles a parameter of its own in the signature.
pub fn form(signature: &mut Signature, symmetry: Symmetry) -> Result<Form> {
    let expected = "a pair kernel's first parameter is the separation, such as `r: Vec3`";
    let separation_type = first_parameter(signature, expected)?.ty;
    let declaration = Declaration::parse(signature)?;
    let unmarked =
        signature.inputs.iter().take_while(|input| matches!(input, FnArg::Typed(typed) if !Mark::is_on(typed)));
    refuse_loose_particles(&declaration.parameters[..unmarked.count()])?;

    let mut generics = signature.generics.clone();
    let mut origins = vec![Origin::Launch(quote!(separation))];
    let ParticleTypes { this, other } = match split_particles(signature)? {
        Some(types) => {
            origins.extend([Origin::Launch(quote!(this)), Origin::Launch(quote!(other))]);
            types
        }
        // A kernel that does not ask for the particles suits any.
        None => {
            generics.params.push(parse_quote!(AnyParticle: ::corpuscle::Aggregate));
            generics.params.push(parse_quote!(AnyNeighbor: ::corpuscle::Aggregate));
            ParticleTypes { this: parse_quote!(AnyParticle), other: parse_quote!(AnyNeighbor) }
        }
    };
    for input in signature.inputs.iter_mut().skip(origins.len()) {
        let FnArg::Typed(parameter) = input else { continue };
        origins.push(origin(parameter)?);
    }
    let runtime = runtime();
    let symmetry_items = symmetry.items(&declaration.output())?;
    let access = pair_data_access(signature, &origins)?;
    let takes_pair_data = access.is_some();
    let writes_pair_data = access == Some(PairDataAccess::Write);
    Ok(Form {
        generics,
        kernel_trait: quote!(PairKernel<#this, #other>),
        other_items: quote! {
            type Separation = #separation_type;
            const TAKES_PAIR_DATA: bool = #takes_pair_data;
            const WRITES_PAIR_DATA: bool = #writes_pair_data;
            #symmetry_items
        },
        call_generics: Generics::default(),
        call_parameters: quote! {
            separation: #separation_type,
            this: &#this,
            other: &#other,
            this_id: #runtime::IdAndImage,
            other_id: #runtime::IdAndImage,
            slot: #runtime::PairSlot
        },
        origins,
    })
}

/// The origin of a parameter after the particles. It takes off the mark.
fn origin(parameter: &mut PatType) -> Result<Origin> {
    let method = match Mark::take(parameter) {
        None => return Ok(Origin::Argument),
        Some(Mark::Id) => quote!(id),
        Some(Mark::Image) => quote!(image),
        Some(Mark::PairData) => return pair_data_origin(&parameter.ty),
        Some(Mark::Sum) => return refuse(&parameter.pat, "`#[sum]` is for the kernel that follows a pair kernel"),
        Some(Mark::Index | Mark::Near) => {
            return refuse(
                &parameter.pat,
                "a pair kernel can take `#[id]`, `#[image]` and `#[pair_data]`: `for_each_near` has the rest",
            );
        }
    };
    if !matches!(without_groups(&parameter.ty), Type::Tuple(tuple) if tuple.elems.len() == 2) {
        let message = "a pair kernel takes this of both particles as one, such as `#[id] (i, j): (u64, u64)`";
        return refuse(&parameter.ty, message);
    }
    let runtime = runtime();
    Ok(Origin::Launch(quote!((#runtime::HasId::#method(&this_id), #runtime::HasId::#method(&other_id)))))
}

fn pair_data_origin(ty: &Type) -> Result<Origin> {
    let Type::Reference(reference) = without_groups(ty) else {
        return refuse(ty, "a pair kernel takes its pair's value by reference, as in `#[pair_data] shear: &mut Vec3`");
    };
    let access = if reference.mutability.is_some() { PairDataAccess::Write } else { PairDataAccess::Read };
    Ok(Origin::PairData { value_type: reference.elem.clone(), access })
}

/// Refuses `(a: &Atom, ..)` and `(r: Vec3, a: &Atom, b: &Atom)`. The latter would compile, with two arguments to bind.
fn refuse_loose_particles(parameters: &[Parameter]) -> Result<()> {
    let message =
        "a pair kernel takes the separation, and then both particles as one: `r: Vec3, (a, b): (&Atom, &Atom)`";
    let are_alike = |a: &Parameter, b: &Parameter| short_name(&a.ty) == short_name(&b.ty);
    match parameters {
        [_, a, b, ..] if may_be_particle(a) && may_be_particle(b) && are_alike(a, b) => refuse(&a.ty, message),
        [first, ..] if may_be_particle(first) => refuse(&first.ty, message),
        _ => Ok(()),
    }
}

fn may_be_particle(parameter: &Parameter) -> bool {
    let is_view = matches!(short_name(&parameter.ty).as_str(), "View<>" | "ArrayView<>" | "GridView<>" | "Atomic<>");
    parameter.is_reference() && !is_view
}

/// Turns a second parameter `(a, b): (&A, &B)` into two parameters, so that what is read of each is known apart.
fn split_particles(signature: &mut Signature) -> Result<Option<ParticleTypes>> {
    let Some(FnArg::Typed(second)) = signature.inputs.get(1).cloned() else { return Ok(None) };
    let Type::Tuple(tuple) = without_groups(&second.ty) else { return Ok(None) };
    let members: Vec<_> = tuple.elems.iter().map(without_groups).collect();
    let [Type::Reference(this), Type::Reference(other)] = members[..] else { return Ok(None) };

    if let Some(written) = [this, other].into_iter().find(|particle| particle.mutability.is_some()) {
        let message = "other pairs read this particle at the same time: take it by `&` and return the contribution";
        return refuse(written, message);
    }
    let names = match &*second.pat {
        Pat::Tuple(names) if names.elems.len() == 2 => &names.elems,
        pattern => return refuse(pattern, "name both particles, as in `(a, b): (&Atom, &Atom)`"),
    };
    let this_name = &names[0];
    let other_name = &names[1];
    signature.inputs[1] = parse_quote!(#this_name: #this);
    signature.inputs.insert(2, parse_quote!(#other_name: #other));
    Ok(Some(ParticleTypes { this: (*this.elem).clone(), other: (*other.elem).clone() }))
}
