//! `#[helper]` on a function, an impl block or a trait.
//!
//! Each function gets a twin, which kernels call. The function itself becomes a *forwarder*, which passes its arguments
//! on to the twin. So the host runs the same code as a kernel on the CPU, and gets the same bits.

use crate::names::{free_twin, method_twin, runtime};
use crate::parse::{Declaration, generic_names, refuse};
use crate::tree::Operator;
use crate::twin::{self, Scope};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Attribute, Block, FnArg, Ident, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, ItemTrait, Pat, PathArguments,
    Result, Signature, TraitItem, TraitItemFn,
};

pub fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => free_function(function),
        Item::Impl(block) => impl_block(block),
        Item::Trait(declared) => trait_declaration(declared),
        other => refuse(other, "`#[helper]` goes on a function, an impl block or a trait"),
    }
}

/// The twin lives on a struct with the function's name, so that one `use` imports both.
fn free_function(function: ItemFn) -> Result<TokenStream> {
    let ItemFn { mut attrs, vis, sig, block } = function;
    remove_inline(&mut attrs);
    let declaration = Declaration::parse(&sig)?;
    let name = &sig.ident;

    let twin_name = free_twin(name);
    let twin_body = twin::body(&declaration, &mut attrs, &block, Scope::Free)?;
    let twin_signature = twin::signature(&declaration, twin_name, &[]);
    let twin_attributes = twin::attributes();
    let inherited = twin::inherited_attributes(&attrs);

    let forwarder_attributes = forwarder_attributes();
    let for_host = for_host(&declaration, &sig, &block, quote!(#name::as_helper));
    Ok(quote! {
        #(#attrs)* #forwarder_attributes #vis #for_host

        #inherited
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}

        #inherited
        impl #name { #twin_attributes #vis #twin_signature #twin_body }
    })
}

/// What an impl block implements, which decides where its twins go.
enum Implemented {
    /// The twins go beside the methods.
    Nothing,
    /// The twins take the place of the methods, since a `#[helper]` trait provides its own forwarders.
    HelperTrait,
    /// A trait of `std::ops` has no room for a twin. It goes into an impl of this trait of the library, as `apply`.
    Operator(TokenStream),
}

fn impl_block(mut block: ItemImpl) -> Result<TokenStream> {
    let implemented = Implemented::by(&block);
    let outer_generics = generic_names(&block.generics);
    let mut twins = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let Method { for_host, twin } = Method::expand(method, &implemented, &outer_generics)?;
        *item = ImplItem::Verbatim(for_host);
        twins.push(twin);
    }

    let Implemented::Operator(counterpart) = implemented else {
        block.items.extend(twins.into_iter().map(ImplItem::Verbatim));
        return Ok(quote!(#block));
    };
    let output_type = block.items.iter().filter(|item| matches!(item, ImplItem::Type(_)));
    let owner = &block.self_ty;
    let (generics, _, bounds) = block.generics.split_for_impl();
    Ok(quote! {
        #block
        impl #generics #counterpart for #owner #bounds { #(#output_type)* #(#twins)* }
    })
}

impl Implemented {
    fn by(block: &ItemImpl) -> Self {
        let Some((_, path, _)) = &block.trait_ else { return Self::Nothing };
        let last = path.segments.last().expect("a path has a segment");
        let runtime = runtime();
        let name = &last.ident;
        let is_named = |operator: &Operator| name == operator.name;
        if Operator::UNARY.iter().any(is_named) {
            return Self::Operator(quote!(#runtime::Unary<#runtime::op::#name>));
        }
        if !Operator::BINARY.iter().any(is_named) {
            return Self::HelperTrait;
        }
        let right_type: &dyn quote::ToTokens = match &last.arguments {
            PathArguments::AngleBracketed(arguments) => &arguments.args,
            _ => &block.self_ty,
        };
        Self::Operator(quote!(#runtime::Binary<#runtime::op::#name, #right_type>))
    }
}

/// What a function of an impl block expands to.
struct Method {
    for_host: TokenStream,
    twin: TokenStream,
}

impl Method {
    fn expand(method: &mut ImplItemFn, implemented: &Implemented, outer_generics: &[&Ident]) -> Result<Self> {
        let ImplItemFn { attrs, vis, sig, block, .. } = method;
        remove_inline(attrs);
        let declaration = Declaration::parse(sig)?;

        let twin_name = match implemented {
            Implemented::Operator(_) => Ident::new("apply", Span::call_site()),
            Implemented::Nothing | Implemented::HelperTrait => method_twin(&sig.ident),
        };
        let twin_body = twin::body(&declaration, attrs, block, Scope::Associated)?;
        let twin_signature = twin::signature(&declaration, twin_name.clone(), outer_generics);
        let twin_attributes = twin::attributes();
        let inherited = twin::inherited_attributes(attrs);
        let twin = quote!(#inherited #twin_attributes #vis #twin_signature #twin_body);

        let twin_path = match implemented {
            Implemented::Nothing => quote!(Self::#twin_name),
            Implemented::Operator(counterpart) => quote!(<Self as #counterpart>::#twin_name),
            Implemented::HelperTrait => return Ok(Self { for_host: TokenStream::new(), twin }),
        };
        let forwarder_attributes = forwarder_attributes();
        let function = for_host(&declaration, sig, block, twin_path);
        Ok(Self { for_host: quote!(#(#attrs)* #forwarder_attributes #vis #function), twin })
    }
}

fn trait_declaration(mut declared: ItemTrait) -> Result<TokenStream> {
    let self_type = Ident::new("Self", Span::call_site());
    let mut outer_generics = vec![&self_type];
    outer_generics.extend(generic_names(&declared.generics));
    for item in &mut declared.items {
        if let TraitItem::Fn(method) = item {
            *item = TraitItem::Verbatim(trait_method(method, &outer_generics)?);
        }
    }
    Ok(quote!(#declared))
}

/// The forwarder is always provided. The twin is required or provided, as the method was.
fn trait_method(method: &mut TraitItemFn, outer_generics: &[&Ident]) -> Result<TokenStream> {
    let TraitItemFn { attrs, sig, default, .. } = method;
    let declaration = Declaration::parse(sig)?;
    let twin_name = method_twin(&sig.ident);
    let twin_signature = twin::signature(&declaration, twin_name.clone(), outer_generics);
    let twin = match default {
        Some(body) => {
            let twin_attributes = twin::attributes();
            let twin_body = twin::body(&declaration, attrs, body, Scope::Associated)?;
            quote!(#twin_attributes #twin_signature #twin_body)
        }
        None => quote!(#[doc(hidden)] #twin_signature;),
    };
    let forwarder_attributes = forwarder_attributes();
    let forwarder = forwarder(&declaration, quote!(Self::#twin_name));
    Ok(quote!(#(#attrs)* #forwarder_attributes #forwarder #twin))
}

/// The function as the host calls it. A `const fn` keeps its own body, since a twin cannot be const.
fn for_host(declaration: &Declaration, signature: &Signature, body: &Block, twin_path: TokenStream) -> TokenStream {
    if signature.constness.is_some() { quote!(#signature #body) } else { forwarder(declaration, twin_path) }
}

fn forwarder(declaration: &Declaration, twin_path: TokenStream) -> TokenStream {
    let mut signature = declaration.signature.clone();
    signature.inputs.iter_mut().for_each(remove_mut);
    let unsafety = signature.unsafety;
    let generics = generic_names(&signature.generics);
    let arguments = declaration.parameters.iter().map(|parameter| &parameter.name);
    quote!(#signature { #unsafety { #twin_path::<#(#generics),*>(#(#arguments),*).value } })
}

fn forwarder_attributes() -> TokenStream {
    quote!(#[inline(always)] #[allow(dead_code, unused_braces, clippy::undocumented_unsafe_blocks)])
}

/// Every forwarder has an `#[inline]` of its own, and rustc warns of a second.
fn remove_inline(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| !attribute.path().is_ident("inline"));
}

/// Turns `mut x: T` into `x: T`. A forwarder changes no parameter, so rustc would warn of the `mut`.
fn remove_mut(input: &mut FnArg) {
    match input {
        FnArg::Receiver(receiver) => {
            if receiver.reference.is_none() {
                receiver.mutability = None;
            }
        }
        FnArg::Typed(typed) => {
            if let Pat::Ident(name) = &mut *typed.pat {
                name.mutability = None;
            }
        }
    }
}
