//! `#[kernel]`. From `fn kick(atom: &mut Atom, dt: f64)` it makes:
//!
//! - a struct `kick` that holds the arguments, here `dt`,
//! - a function `kick(dt)` that binds them, and returns the struct inside a `Kernel`,
//! - the twin of the body, as `kick::body_as_helper`,
//! - and an impl of a kernel trait, through which a launch calls that twin.
//!
//! The trait depends on the kernel's form, and each form has a file.

mod element;
mod form;
mod index;
mod mark;
mod pair;
mod symmetry;
mod team;
mod tuple;

use crate::names::{method_twin, runtime};
use crate::parse::{Declaration, Parameter, generic_names, refuse};
use crate::twin::{self, Scope};
use crate::{advice, derive, helper};
use form::{Form, Origin, PairDataAccess};
use proc_macro2::TokenStream;
use quote::quote;
use symmetry::{KernelOption, Symmetry};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Block, DeriveInput, Generics, Ident, ItemFn, Lifetime, Result, Signature, Token, Visibility, parse_quote,
};

pub fn expand(options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    let ItemFn { mut attrs, vis, mut sig, block } = function;
    let is_team = options.to_string() == "team";
    let scope = if options.is_empty() { Scope::ElementKernel } else { Scope::Free };
    let form = parse_form(options, &mut sig)?;
    let mut declaration = Declaration::parse(&sig)?;
    let team_impl = is_team.then(|| team::declare(&mut declaration));
    let arguments = arguments(&declaration, &form)?;

    let arguments_struct = arguments_struct(&sig, &vis, &arguments);
    let data_impl = derive::data(&arguments_struct)?;
    let body_impl = body_impl(&declaration, &mut attrs, &block, scope)?;
    let kernel_impl = kernel_impl(&declaration, &form, scope)?;
    let binding_function = binding_function(&sig, &declaration, &form);
    Ok(quote! {
        #arguments_struct
        #data_impl
        #kernel_impl
        #team_impl
        #body_impl

        #(#attrs)*
        #[allow(clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
        #vis #binding_function
    })
}

/// Reads the options in `#[kernel(..)]`. The form rewrites what is not plain Rust in the signature.
fn parse_form(options: TokenStream, signature: &mut Signature) -> Result<Form> {
    let options: Vec<_> =
        Punctuated::<KernelOption, Token![,]>::parse_terminated.parse2(options)?.into_iter().collect();
    let words: Vec<_> = options.iter().map(KernelOption::shape).collect();
    match words.join(", ").as_str() {
        "" => element::form(signature),
        "index" => index::form(signature),
        "team" => team::form(signature),
        "tuple" => tuple::form(signature),
        "pair" => pair::form(signature, Symmetry::Unknown),
        "pair, symmetric" => pair::form(signature, Symmetry::Symmetric),
        "pair, antisymmetric" => pair::form(signature, Symmetry::Antisymmetric),
        "pair, antisymmetric(..), symmetric(..)" => {
            pair::form(signature, Symmetry::by_member(&options[1], &options[2]))
        }
        "pair, symmetric(..), antisymmetric(..)" => {
            pair::form(signature, Symmetry::by_member(&options[2], &options[1]))
        }
        _ => {
            let message = "write `#[kernel]`, `#[kernel(index)]`, `#[kernel(team)]`, `#[kernel(tuple)]`, \
                           `#[kernel(pair)]`, `#[kernel(pair, symmetric)]` or `#[kernel(pair, antisymmetric)]`, or name \
                           the members of a result as in `#[kernel(pair, antisymmetric(0), symmetric(1, 2))]`";
            let names = options.iter().map(|option| &option.name);
            refuse(quote!(#(#names)*), message)
        }
    }
}

/// The parameters that the user passes.
fn arguments<'a>(declaration: &'a Declaration, form: &Form) -> Result<Vec<&'a Parameter>> {
    let mut arguments = Vec::new();
    for (position, parameter) in declaration.parameters.iter().enumerate() {
        if let Origin::Argument = form.origin(position) {
            arguments.push(parameter);
        }
    }
    if let Some(written) = arguments.iter().find(|argument| argument.is_mutable_reference()) {
        let message = "every element would write to this at once: a kernel changes its own element, or returns a value \
                       to be summed";
        return refuse(&written.ty, message);
    }
    for argument in &arguments {
        advice::check_argument(&argument.ty)?;
    }
    Ok(arguments)
}

/// The struct holds each argument by value, since a GPU cannot follow a reference to the host's stack.
fn arguments_struct(signature: &Signature, visibility: &Visibility, arguments: &[&Parameter]) -> DeriveInput {
    let name = &signature.ident;
    let (generics, _, bounds) = signature.generics.split_for_impl();
    let type_parameters = signature.generics.type_params().map(|parameter| &parameter.ident);
    let names = arguments.iter().map(|argument| &argument.name);
    let types = arguments.iter().map(|argument| argument.value_type());
    // Some kernels of the library have a loop of their own for the CPU, which reads the fields from another module.
    let field_visibility = matches!(visibility, Visibility::Restricted(_)).then_some(visibility);
    parse_quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name #generics #bounds {
            #(#field_visibility #names: #types,)*
            generic_over: ::core::marker::PhantomData<fn() -> (#(#type_parameters,)*)>,
        }
    }
}

/// The impl that holds the twin of the user's body.
fn body_impl(
    declaration: &Declaration,
    attributes: &mut Vec<Attribute>,
    body: &Block,
    scope: Scope,
) -> Result<TokenStream> {
    let Signature { ident: name, generics, .. } = &declaration.signature;
    let twin_body = twin::body(declaration, attributes, body, scope)?;

    // The generic parameters move from the function to the impl.
    let mut method = declaration.clone();
    method.signature.generics = Generics::default();
    let twin_name = method_twin(&Ident::new("body", name.span()));
    let twin_signature = twin::signature(&method, twin_name, &generic_names(generics));

    let inherited = twin::inherited_attributes(attributes);
    let twin_attributes = twin::attributes();
    let (generics, type_arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        impl #generics #name #type_arguments #bounds { #inherited #twin_attributes #twin_signature #twin_body }
    })
}

/// The impl of the kernel trait. It is a helper itself, so its `call` exists in C++ too.
fn kernel_impl(declaration: &Declaration, form: &Form, scope: Scope) -> Result<TokenStream> {
    let Form { generics, kernel_trait, other_items, call_generics, call_parameters, .. } = form;
    let runtime = runtime();
    let name = &declaration.signature.ident;
    let (_, type_arguments, bounds) = declaration.signature.generics.split_for_impl();
    let output = declaration.output();
    // Whoever binds the arguments of an `unsafe` kernel answers for every call of its body.
    let unsafety = declaration.signature.unsafety;
    let mut values = Vec::new();
    let mut pair_value = None;
    for (position, parameter) in declaration.parameters.iter().enumerate() {
        let field = &parameter.name;
        values.push(match form.origin(position) {
            Origin::Launch(value) => value.clone(),
            Origin::Argument if parameter.is_reference() => quote!(&self.#field),
            Origin::Argument => quote!(self.#field),
            Origin::PairData { value_type, access: PairDataAccess::ByCursor } => {
                quote!(unsafe { #runtime::values_of_pairs::<#value_type>() })
            }
            Origin::PairData { value_type, access: PairDataAccess::Read } => quote!(&slot.get::<#value_type>()),
            Origin::PairData { value_type, access: PairDataAccess::Write } => {
                pair_value = Some(value_type);
                quote!(&mut pair_value)
            }
        });
    }
    let mut body = quote!(#unsafety { Self::body(#(#values),*) });
    if let Some(value_type) = pair_value {
        body = quote! {
            let mut pair_value = slot.get::<#value_type>();
            let output = #body;
            slot.set::<#value_type>(pair_value);
            output
        };
    }
    let mark = (scope == Scope::ElementKernel).then(|| quote!(#[passes_element_on]));
    helper::expand(parse_quote! {
        impl #generics #runtime::#kernel_trait for #name #type_arguments #bounds {
            type Output = #output;
            #other_items
            #mark
            #[allow(unused_variables)]
            fn call #call_generics(&self, #call_parameters) -> #output { #body }
        }
    })
}

/// The function that the user calls. It copies each argument that it gets by reference. That is sound even for a view,
/// since the copy stays inside a `Kernel`, whose lifetime keeps the original borrowed.
fn binding_function(signature: &Signature, declaration: &Declaration, form: &Form) -> TokenStream {
    let runtime = runtime();
    let Signature { ident: name, unsafety, .. } = signature;
    let label = name.to_string();

    let with_origins =
        declaration.parameters.iter().enumerate().map(|(position, parameter)| (parameter, form.origin(position)));
    let passed: Vec<_> = with_origins.filter(|(_, origin)| !matches!(origin, Origin::Launch(_))).collect();
    let borrows =
        passed.iter().any(|(argument, origin)| argument.is_reference() || matches!(origin, Origin::PairData { .. }));
    let lifetime: Lifetime = if borrows { parse_quote!('arguments) } else { parse_quote!('static) };
    let mut generics = signature.generics.clone();
    if borrows {
        generics.params.insert(0, parse_quote!(#lifetime));
    }

    let mut parameters = Vec::new();
    let mut fields = Vec::new();
    // It is hygienic, so that a parameter may have any name.
    let body = Ident::new("body", proc_macro2::Span::mixed_site());
    let mut bound = quote!(unsafe { #runtime::bind(#label, ::core::module_path!(), #body) });
    for (argument, origin) in passed {
        let field = &argument.name;
        let ty = argument.value_type();
        if let Origin::PairData { value_type, .. } = origin {
            parameters.push(quote!(#field: &#lifetime mut ::corpuscle::PairData<#value_type>));
            bound = quote!(#runtime::bind_pair_data(#bound, #field));
        } else if argument.is_reference() {
            parameters.push(quote!(#field: &#lifetime #ty));
            fields.push(quote!(#field: unsafe { #runtime::duplicate(#field) }));
        } else {
            parameters.push(quote!(#field: #ty));
            fields.push(quote!(#field));
        }
    }

    let (_, type_arguments, bounds) = signature.generics.split_for_impl();
    let kernel_type = quote!(::corpuscle::Kernel<#lifetime, #name #type_arguments>);
    quote! {
        #unsafety fn #name #generics(#(#parameters),*) -> #kernel_type #bounds {
            let #body = #name { #(#fields,)* generic_over: ::core::marker::PhantomData };
            #bound
        }
    }
}
