//! Builds the twin of a function: the form that kernels call.
//!
//! The twin runs the Rust body, and returns its value beside a zero-sized marker. The marker's type holds two closures
//! that capture the body's slots: one prints the function's C++, and the other says what it reads and writes. A caller
//! ties the marker to a slot of its own. So a kernel's type leads to everything that it calls, also in other crates.

mod translation;

use crate::names::{cuda_name, runtime};
use crate::parse::{Declaration, generic_names};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Block, Ident, Result, Signature, parse_quote};
use translation::Translation;

/// Where a function is declared.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// In a module, so that it could call itself by its bare name.
    Free,
    /// The same, and its first parameter is the element that a launch has loaded.
    ElementKernel,
    /// In an impl block or a trait.
    Associated,
}

/// The attributes of every twin. Its body is generated, so lints on style do not apply.
pub fn attributes() -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[inline(always)]
        #[allow(unused_parens, unused_braces, unused_labels, unused_imports, unreachable_code, dead_code)]
        #[allow(unsafe_op_in_unsafe_fn, clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
    }
}

/// Those of a function's attributes that hold for its twin too.
pub fn inherited_attributes(attributes: &[Attribute]) -> TokenStream {
    let is_inherited = |attribute: &&Attribute| attribute.path().is_ident("cfg") || attribute.path().is_ident("allow");
    let inherited = attributes.iter().filter(is_inherited);
    quote!(#(#inherited)*)
}

/// `outer_generics` names the generic parameters of the enclosing trait or impl.
pub fn signature(declaration: &Declaration, name: Ident, outer_generics: &[&Ident]) -> Signature {
    let runtime = runtime();
    let value = declaration.output();
    let own_generics = generic_names(&declaration.signature.generics);
    // The `use` leaves out the lifetimes of the parameters, so that the marker is `'static`.
    let marker = quote!(impl #runtime::Reflect + use<#(#outer_generics,)* #(#own_generics,)*>);
    let output = parse_quote!(-> #runtime::Call<#value, #marker>);
    Signature { ident: name, output, constness: None, ..declaration.signature.clone() }
}

/// The twin's body. If `#[unsafe_cuda]` is among the function's attributes, this takes it out and follows it.
pub fn body(
    declaration: &Declaration,
    attributes: &mut Vec<Attribute>,
    body: &Block,
    scope: Scope,
) -> Result<TokenStream> {
    let body = declaration.with_prologue(body);
    let mut translation = match take_attribute(attributes, "unsafe_cuda") {
        Some(attribute) => Translation::by_hand(declaration, &attribute, &body)?,
        None => Translation::automatic(declaration, scope, body)?,
    };
    let runtime = runtime();
    // It marks the functions through which every view reads. Nothing checks it, so the `use` keeps it to the library.
    if let Some(attribute) = take_attribute(attributes, "returns_row_if") {
        let condition: syn::Expr = attribute.parse_args()?;
        translation.setup.extend(quote!(
            use ::corpuscle::only_an_unsafe_fn_may_have_unsafe_cuda as _;
        ));
        translation.facts.push(quote!(#runtime::Fact::ReturnsRow(#condition)));
    }
    // It marks the `call` of an element kernel, whose parameter after `self` goes straight to the body.
    if take_attribute(attributes, "passes_element_on").is_some() {
        translation.facts.push(quote!(#runtime::Fact::KeepsOrigin(1)));
    }
    Ok(assemble(declaration, &translation))
}

fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(position))
}

fn assemble(declaration: &Declaration, translation: &Translation) -> TokenStream {
    let Translation { setup, rust, .. } = translation;
    let runtime = runtime();
    let output = declaration.output();
    let define_closure = define_closure(declaration, translation);
    let access_closure = access_closure(declaration, translation);
    let value = hidden_local("value");
    let define = hidden_local("define");
    let access = hidden_local("access");
    quote!({
        use #runtime::methods::*;
        #setup
        let #value: #output = #runtime::kernels_can_call_only_functions_and_impls_marked_helper!(#rust);
        let #define = #define_closure;
        let #access = #access_closure;
        #[allow(unused_unsafe)]
        unsafe { #runtime::Call::new(#value, #define, #access) }
    })
}

/// The closure that adds the function's C++ to an emitter. Its second argument is the key of this instance.
fn define_closure(declaration: &Declaration, translation: &Translation) -> TokenStream {
    let Translation { cuda, cuda_parameters, facts, is_by_hand, .. } = translation;
    let runtime = runtime();
    let name = cuda_name(&declaration.signature.ident);
    let receiver = match declaration.signature.receiver() {
        None => quote!(None),
        Some(_) if declaration.parameters[0].is_mutable_reference() => quote!(Changed),
        Some(_) => quote!(Read),
    };
    let are_mutable = declaration.parameters.iter().map(|parameter| parameter.is_mutable || *is_by_hand);
    let output = declaration.output();
    let types = declaration.parameters.iter().map(|parameter| &parameter.ty);
    let emitter = hidden_local("emitter");
    let key = hidden_local("of");
    quote! {
        move |#emitter: &mut #runtime::Emitter, #key: ::core::any::TypeId|
            #emitter.function(#key, &#runtime::Definition {
                name: #name,
                receiver: #runtime::Receiver::#receiver,
                output: #runtime::namer::<#output>(),
                parameters: &[#(#runtime::Parameter {
                    ty: #runtime::namer::<#types>(),
                    name: #cuda_parameters,
                    is_mutable: #are_mutable,
                }),*],
                body: #cuda,
                facts: &[#(#facts),*],
            })
    }
}

/// The closure that tells what the function does with the parameter at a position. Its second argument is the type
/// whose properties the caller asks about.
fn access_closure(declaration: &Declaration, translation: &Translation) -> TokenStream {
    let runtime = runtime();
    let position = hidden_local("position");
    let asked_type = hidden_local("of");
    let parameters = declaration.parameters.iter().zip(&translation.accesses);
    let arms = parameters.enumerate().map(|(position, (parameter, chain))| {
        let value_type = parameter.value_type();
        let is_mutable = parameter.is_mutable_reference();
        let access = quote!(#runtime::Access::NONE #chain);
        quote!(#position => #runtime::of_parameter::<#value_type>(#access, #asked_type, #is_mutable),)
    });
    // Stable Rust lets a closure have an attribute only where it is an argument.
    quote! {
        ::core::convert::identity(
            #[inline(always)]
            move |#position: usize, #asked_type: ::core::any::TypeId| match #position {
                #(#arms)*
                _ => #runtime::Access::NONE,
            },
        )
    }
}

/// A variable that the user's code can neither see nor shadow.
fn hidden_local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
