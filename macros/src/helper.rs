//! `#[helper]` on a function, an impl block or a trait.

use crate::function::{Declaration, generic_names, twin_attributes};
use crate::ir::{OPERATORS, twin_name};
use crate::runtime;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Error, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem};

pub fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => free_function(function),
        Item::Impl(block) => implementation(block),
        Item::Trait(declaration) => trait_declaration(declaration),
        other => Err(Error::new_spanned(other, "`#[helper]` goes on a function, an impl block or a trait")),
    }
}

fn forwarder_attributes() -> TokenStream {
    quote!(#[inline(always)] #[allow(dead_code, unused_braces, clippy::undocumented_unsafe_blocks)])
}

/// The attributes that a twin shares with its function.
pub fn shared(attributes: &[Attribute]) -> Vec<Attribute> {
    let is_shared = |attribute: &&Attribute| ["cfg", "allow"].iter().any(|name| attribute.path().is_ident(name));
    attributes.iter().filter(is_shared).cloned().collect()
}

/// The function as the host calls it. A `const fn` keeps its body, since a twin cannot be const.
fn plain(declaration: &Declaration, signature: &syn::Signature, body: &syn::Block, twin: TokenStream) -> TokenStream {
    if signature.constness.is_some() { quote!(#signature #body) } else { declaration.forwarder(twin) }
}

/// The twin lives on a struct of the function's name, so that one `use` imports both.
fn free_function(function: ItemFn) -> Result<TokenStream> {
    let ItemFn { mut attrs, vis, sig, block } = function;
    attrs.retain(|attribute| !attribute.path().is_ident("inline"));
    let (declaration, name) = (Declaration::new(&sig)?, &sig.ident);
    let body = declaration.twin_body(&mut attrs, &block, true)?;
    let twin = declaration.twin_signature(Ident::new("as_helper", name.span()), &[]);
    let plain = plain(&declaration, &sig, &block, quote!(#name::as_helper));
    let (shared, twin_attributes, forwarder_attributes) = (shared(&attrs), twin_attributes(), forwarder_attributes());
    Ok(quote! {
        #(#attrs)* #forwarder_attributes #vis #plain

        #(#shared)* #[doc(hidden)] #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}

        #(#shared)* impl #name { #twin_attributes #vis #twin #body }
    })
}

fn implementation(mut block: ItemImpl) -> Result<TokenStream> {
    let operator = operator_trait(&block);
    let generics = block.generics.clone();
    let mut twins = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        method.attrs.retain(|attribute| !attribute.path().is_ident("inline"));
        let declaration = Declaration::new(&method.sig)?;
        let body = declaration.twin_body(&mut method.attrs, &method.block, false)?;
        let name =
            if operator.is_some() { Ident::new("apply", Span::call_site()) } else { twin_name(&method.sig.ident) };
        let signature = declaration.twin_signature(name.clone(), &generic_names(&generics));
        let (attrs, vis, shared, twin_attributes) =
            (&method.attrs, &method.vis, shared(&method.attrs), twin_attributes());
        twins.push(quote!(#(#shared)* #twin_attributes #vis #signature #body));
        let path = operator.as_ref().map_or(quote!(Self::#name), |operator| quote!(<Self as #operator>::#name));
        let (plain, forwarder_attributes) =
            (plain(&declaration, &method.sig, &method.block, path), forwarder_attributes());
        // A `#[helper]` trait provides its own forwarders.
        let is_provided = block.trait_.is_some() && operator.is_none();
        *item = ImplItem::Verbatim(if is_provided {
            quote!()
        } else {
            quote!(#(#attrs)* #forwarder_attributes #vis #plain)
        });
    }
    let Some(operator) = operator else {
        block.items.extend(twins.into_iter().map(ImplItem::Verbatim));
        return Ok(quote!(#block));
    };
    let outputs = block.items.iter().filter(|item| matches!(item, ImplItem::Type(_)));
    let (owner, (generics, _, bounds)) = (&block.self_ty, generics.split_for_impl());
    Ok(quote!(#block impl #generics #operator for #owner #bounds { #(#outputs)* #(#twins)* }))
}

/// The runtime's counterpart of the `std::ops` trait that a block implements, if it is one.
fn operator_trait(block: &ItemImpl) -> Option<TokenStream> {
    let segment = block.trait_.as_ref()?.1.segments.last()?;
    let (runtime, name, owner) = (runtime(), &segment.ident, &block.self_ty);
    OPERATORS.iter().find(|operator| name == operator.name)?;
    Some(match &segment.arguments {
        _ if name == "Neg" || name == "Not" => quote!(#runtime::Unary<#runtime::op::#name>),
        syn::PathArguments::AngleBracketed(right) => {
            let right = &right.args;
            quote!(#runtime::Binary<#runtime::op::#name, #right>)
        }
        _ => quote!(#runtime::Binary<#runtime::op::#name, #owner>),
    })
}

fn trait_declaration(mut declared: ItemTrait) -> Result<TokenStream> {
    let (generics, own) = (declared.generics.clone(), Ident::new("Self", Span::call_site()));
    let outer: Vec<_> = [&own].into_iter().chain(generic_names(&generics)).collect();
    for item in &mut declared.items {
        let TraitItem::Fn(method) = item else { continue };
        let (declaration, name) = (Declaration::new(&method.sig)?, twin_name(&method.sig.ident));
        let signature = declaration.twin_signature(name.clone(), &outer);
        let twin = match &method.default {
            Some(body) => {
                let (attributes, body) = (twin_attributes(), declaration.twin_body(&mut method.attrs, body, false)?);
                quote!(#attributes #signature #body)
            }
            None => quote!(#[doc(hidden)] #signature;),
        };
        let (attrs, attributes, plain) =
            (&method.attrs, forwarder_attributes(), declaration.forwarder(quote!(Self::#name)));
        *item = TraitItem::Verbatim(quote!(#(#attrs)* #attributes #plain #twin));
    }
    Ok(quote!(#declared))
}
