//! `#[kernel]`: a function that binds the arguments, a struct that holds them, and the trait that launches call.

use crate::function::{Declaration, Parameter, generic_names, twin_attributes, ungrouped};
use crate::{advice, derive, helper, runtime};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, FnArg, Ident, ItemFn, Pat, Result, Token, Type, parse_quote};

/// How a launch calls the body.
struct Form {
    /// The impl of the kernel trait, up to the body of `call`.
    generics: syn::Generics,
    implemented: TokenStream,
    associated: TokenStream,
    inputs: TokenStream,
    /// For each parameter of the body, what the launch supplies; `None` where the caller does.
    supplied: Vec<Option<TokenStream>>,
}

pub fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let options: Vec<Ident> = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(options)?.into_iter().collect();
    let form = match options.iter().map(Ident::to_string).collect::<Vec<_>>().join(" ").as_str() {
        "" => element_form(&mut function)?,
        "index" => index_form(&function)?,
        "pair" => pair_form(&mut function, None)?,
        "pair symmetric" => pair_form(&mut function, Some(quote!(output)))?,
        "pair antisymmetric" => pair_form(&mut function, Some(quote!(::corpuscle::__private::negate(output))))?,
        _ => {
            let message = "write `#[kernel]`, `#[kernel(index)]`, `#[kernel(pair)]`, `#[kernel(pair, symmetric)]` or \
                           `#[kernel(pair, antisymmetric)]`";
            return Err(Error::new_spanned(quote!(#(#options)*), message));
        }
    };
    let ItemFn { mut attrs, vis, sig, block } = function;
    let (runtime, declaration, name) = (runtime(), Declaration::new(&sig)?, &sig.ident);
    let supplied = |position: usize| form.supplied.get(position).cloned().flatten();
    let parameters = declaration.parameters.iter().enumerate();
    let bound: Vec<_> =
        parameters.clone().filter(|(position, _)| supplied(*position).is_none()).map(|(_, p)| p).collect();
    if let Some(parameter) = bound.iter().find(|parameter| parameter.is_mutable()) {
        let message = "every element would write to this at once: a kernel changes its own element, or returns a value \
                       to be summed";
        return Err(Error::new_spanned(&parameter.ty, message));
    }
    bound.iter().try_for_each(|parameter| advice::check_argument(&parameter.ty))?;
    let arguments = parameters.map(|(position, parameter)| {
        let (name, borrow) = (&parameter.name, parameter.reference().map(|_| quote!(&)));
        supplied(position).unwrap_or(quote!(#borrow self.#name))
    });

    let (generics, type_arguments, bounds) = sig.generics.split_for_impl();
    let (names, types) = (bound.iter().map(|p| &p.name), bound.iter().map(|p| p.pointee()));
    let type_parameters = sig.generics.type_params().map(|parameter| &parameter.ident);
    // A twin for the CPU may be in another module of the crate.
    let reach = matches!(vis, syn::Visibility::Restricted(_)).then_some(&vis);
    let holder: syn::DeriveInput = parse_quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name #generics #bounds {
            #(#reach #names: #types,)*
            generic_over: ::core::marker::PhantomData<fn() -> (#(#type_parameters,)*)>,
        }
    };
    let data = derive::data(&holder)?;
    let constructor = constructor(&sig, &bound);

    let body = declaration.twin_body(&mut attrs, &block, true)?;
    let mut inner = Declaration::new(&sig)?;
    inner.signature.generics = syn::Generics::default();
    // Whoever binds the arguments of an `unsafe` kernel answers for every call of its body.
    let keyword = inner.signature.unsafety;
    let twin = inner.twin_signature(Ident::new("body_as_helper", name.span()), &generic_names(&sig.generics));
    let (shared, twin_attributes) = (helper::shared(&attrs), twin_attributes());

    let Form { generics: call_generics, implemented, associated, inputs, .. } = &form;
    let output = declaration.output();
    let call = helper::expand(parse_quote! {
        impl #call_generics #runtime::#implemented for #name #type_arguments #bounds {
            type Output = #output;
            #associated
            #[allow(unused_variables)]
            fn call(&self, #inputs) -> #output { #keyword { Self::body(#(#arguments),*) } }
        }
    })?;
    Ok(quote! {
        #holder
        #data
        #call
        impl #generics #name #type_arguments #bounds { #(#shared)* #twin_attributes #twin #body }
        #(#attrs)* #[allow(clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)] #vis #constructor
    })
}

fn constructor(signature: &syn::Signature, bound: &[&Parameter]) -> TokenStream {
    let (runtime, name, keyword) = (runtime(), &signature.ident, signature.unsafety);
    let mut generics = signature.generics.clone();
    let lifetime: syn::Lifetime = if bound.iter().any(|parameter| parameter.reference().is_some()) {
        generics.params.insert(0, parse_quote!('arguments));
        parse_quote!('arguments)
    } else {
        parse_quote!('static)
    };
    let inputs = bound.iter().map(|parameter| {
        let (name, ty, borrow) =
            (&parameter.name, parameter.pointee(), parameter.reference().map(|_| quote!(&#lifetime)));
        quote!(#name: #borrow #ty)
    });
    let fields = bound.iter().map(|parameter| {
        let name = &parameter.name;
        // The copy stays inside a `Kernel`, which keeps the original borrowed.
        if parameter.reference().is_some() {
            quote!(#name: unsafe { #runtime::duplicate(#name) })
        } else {
            quote!(#name)
        }
    });
    let (_, type_arguments, bounds) = signature.generics.split_for_impl();
    let label = name.to_string();
    quote! {
        #keyword fn #name #generics(#(#inputs),*) -> ::corpuscle::Kernel<#lifetime, #name #type_arguments> #bounds {
            let body = #name { #(#fields,)* generic_over: ::core::marker::PhantomData };
            unsafe { #runtime::bind(#label, body) }
        }
    }
}

fn first_parameter(function: &ItemFn, expected: &str) -> Result<Parameter> {
    let first = Declaration::new(&function.sig)?.parameters.into_iter().next().filter(|first| first.name != "self");
    first.ok_or_else(|| Error::new_spanned(&function.sig.ident, expected))
}

fn element_form(function: &mut ItemFn) -> Result<Form> {
    let expected = "a kernel's first parameter is its element, such as `atom: &mut Atom`";
    let first = first_parameter(function, expected)?;
    let element = &first.reference().ok_or_else(|| Error::new_spanned(&first.ty, expected))?.elem;
    let (mut supplied, mut index) = (vec![Some(quote!(element))], None);
    for input in function.sig.inputs.iter_mut().skip(1) {
        let FnArg::Typed(typed) = input else { continue };
        // To the launch, a view of the neighbours is one more kind of index.
        let marked =
            typed.attrs.iter().position(|mark| ["index", "id", "near"].iter().any(|name| mark.path().is_ident(name)));
        let is_integer = |name: String| ["usize", "u32", "i32", "i64"].contains(&name.as_str());
        if marked.is_some_and(|at| typed.attrs[at].path().is_ident("id")) && is_integer(advice::name_of(&typed.ty)) {
            return Err(Error::new_spanned(&typed.ty, "an id is a `u64`"));
        }
        supplied.push(marked.map(|at| {
            if typed.attrs.remove(at).path().is_ident("id") {
                return quote!(id);
            }
            index = Some((*typed.ty).clone());
            quote!(index)
        }));
    }
    // A kernel that does not ask for its index suits containers of any rank.
    let mut generics = function.sig.generics.clone();
    let index = index.unwrap_or_else(|| {
        generics.params.push(parse_quote!(AnyIndex: ::corpuscle::__private::Data));
        parse_quote!(AnyIndex)
    });
    Ok(Form {
        generics,
        implemented: quote!(ElementKernel<#index>),
        associated: quote!(type Element = #element;),
        inputs: quote!(element: &mut #element, index: #index, id: u64),
        supplied,
    })
}

fn index_form(function: &ItemFn) -> Result<Form> {
    let index = first_parameter(function, "an index kernel's first parameter is its index, such as `i: usize`")?.ty;
    Ok(Form {
        generics: function.sig.generics.clone(),
        implemented: quote!(IndexKernel<#index>),
        associated: quote!(),
        inputs: quote!(index: #index),
        supplied: vec![Some(quote!(index))],
    })
}

fn pair_form(function: &mut ItemFn, mirror: Option<TokenStream>) -> Result<Form> {
    let separation =
        first_parameter(function, "a pair kernel's first parameter is the separation, such as `r: Vec3`")?.ty;
    let parameters = Declaration::new(&function.sig)?.parameters;
    let is_particle = |parameter: &Parameter| {
        parameter.reference().is_some()
            && !["View<>", "ArrayView<>", "Atomic<>"].contains(&advice::name_of(&parameter.ty).as_str())
    };
    let has_two = matches!(&parameters[..], [_, a, b, ..] if is_particle(a) && is_particle(b) && advice::name_of(&a.ty) == advice::name_of(&b.ty));
    if has_two || is_particle(&parameters[0]) {
        let message =
            "a pair kernel takes the separation, and then both particles as one: `r: Vec3, (a, b): (&Atom, &Atom)`";
        return Err(Error::new_spanned(&parameters[usize::from(has_two)].ty, message));
    }
    let mut generics = function.sig.generics.clone();
    let mut supplied = vec![Some(quote!(separation))];
    let (this, other) = match split_particles(function)? {
        Some(particles) => {
            supplied.extend([Some(quote!(this)), Some(quote!(other))]);
            particles
        }
        None => {
            let [this, other] = ["AnyParticle", "AnyNeighbor"].map(|name| Ident::new(name, Span::call_site()));
            generics.params.extend::<[syn::GenericParam; 2]>(
                [&this, &other].map(|name| parse_quote!(#name: ::corpuscle::Aggregate)),
            );
            (parse_quote!(#this), parse_quote!(#other))
        }
    };
    Ok(Form {
        generics,
        implemented: quote!(PairKernel<#this, #other>),
        associated: {
            let (output, is_mirrored, mirror) =
                (Declaration::new(&function.sig)?.output(), mirror.is_some(), mirror.unwrap_or(quote!(output)));
            quote! {
                type Separation = #separation;
                const IS_MIRRORED: bool = #is_mirrored;
                fn mirror(output: #output) -> #output { #mirror }
            }
        },
        inputs: quote!(separation: #separation, this: &#this, other: &#other),
        supplied,
    })
}

/// Turns a second parameter `(a, b): (&A, &B)` into two parameters, and returns `A` and `B`.
fn split_particles(function: &mut ItemFn) -> Result<Option<(Type, Type)>> {
    let Some(FnArg::Typed(second)) = function.sig.inputs.get(1).cloned() else { return Ok(None) };
    let Type::Tuple(types) = ungrouped(&second.ty) else { return Ok(None) };
    let [Type::Reference(this), Type::Reference(other)] = types.elems.iter().map(ungrouped).collect::<Vec<_>>()[..]
    else {
        return Ok(None);
    };
    if let Some(written) = [this, other].into_iter().find(|particle| particle.mutability.is_some()) {
        let message = "other pairs read this particle at the same time: take it by `&` and return the contribution";
        return Err(Error::new_spanned(written, message));
    }
    let names = match &*second.pat {
        Pat::Tuple(names) if names.elems.len() == 2 => &names.elems,
        pattern => return Err(Error::new_spanned(pattern, "name both particles, as in `(a, b): (&Atom, &Atom)`")),
    };
    let (a, b) = (&names[0], &names[1]);
    function.sig.inputs[1] = parse_quote!(#a: #this);
    function.sig.inputs.insert(2, parse_quote!(#b: #other));
    Ok(Some(((*this.elem).clone(), (*other.elem).clone())))
}
