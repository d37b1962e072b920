//! What a struct gets from the names and marks of its fields.

use super::record::Record;
use crate::parse::{find_attribute, refuse};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Result;
use syn::ext::IdentExt;

/// A const in capitals for each named field, such as `Atom::V` for `v`.
pub fn handles(record: &Record) -> TokenStream {
    let mut handles = Vec::new();
    for (position, field) in record.fields.iter().enumerate() {
        let Some(name) = field.ident.as_ref().map(IdentExt::unraw) else { continue };
        let handle = format_ident!("{}", name.to_string().to_uppercase(), span = name.span());
        let visibility = &field.vis;
        let doc = format!("Names the property `{name}`.");
        handles.push(quote! {
            #[doc = #doc]
            #visibility const #handle: ::corpuscle::Property<Self, #position> = ::corpuscle::Property::new();
        });
    }
    let ty = &record.ty;
    let (generics, _, bounds) = record.generics.split_for_impl();
    quote! {
        #[allow(dead_code)]
        impl #generics #ty #bounds { #(#handles)* }
    }
}

/// The impl of `Particle`, if a field is marked `#[position]`.
pub fn particle_impl(record: &Record) -> Result<Option<TokenStream>> {
    let Some(number) = marked_field(record)? else { return Ok(None) };
    let impl_particle = record.impl_header(&quote!(::corpuscle::Particle), &quote!(::corpuscle::Aggregate));
    let ty = &record.fields[number].ty;
    let member = &record.members[number];
    Ok(Some(quote! {
        #[automatically_derived]
        #[allow(clippy::undocumented_unsafe_blocks)]
        unsafe #impl_particle {
            type Position = #ty;
            const POSITION: usize = #number;

            #[inline(always)]
            fn get_position(&self) -> #ty { ::corpuscle::Aggregate::duplicate(&self.#member) }

            #[inline(always)]
            fn set_position(&mut self, position: #ty) { self.#member = position; }
        }
    }))
}

/// The number of the field that is marked `#[position]`.
fn marked_field(record: &Record) -> Result<Option<usize>> {
    let mut marked = None;
    for (number, field) in record.fields.iter().enumerate() {
        let Some(mark) = find_attribute(&field.attrs, "position") else { continue };
        if marked.is_some() {
            return refuse(mark, "a particle has one `#[position]`");
        }
        marked = Some(number);
    }
    Ok(marked)
}
