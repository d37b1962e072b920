//! A struct or a tuple, as the derives see it.

use crate::names::cuda_name;
use crate::parse::{find_attribute, refuse};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Field, Generics, Member, Result, Type, parse_quote};

/// A set of properties is a `u64` with a bit for each.
pub const MOST_PROPERTIES: usize = u64::BITS as usize;

pub struct Record {
    pub kind: RecordKind,
    pub cuda_name: String,
    /// The type, with its generic arguments.
    pub ty: TokenStream,
    pub generics: Generics,
    pub fields: Vec<Field>,
    /// The name or the number of each field.
    pub members: Vec<Member>,
    /// Whether an index into it is one into its only field. The library marks `VecN` with `#[indexable]` for that.
    pub is_indexable: bool,
}

#[derive(PartialEq)]
pub enum RecordKind {
    Struct,
    Tuple,
}

impl Record {
    pub fn parse(input: &DeriveInput) -> Result<Self> {
        let Data::Struct(declared) = &input.data else {
            return refuse(&input.ident, "an aggregate is a struct, or an enum without fields");
        };
        if let Some(lifetime) = input.generics.lifetimes().next() {
            return refuse(lifetime, "an aggregate owns its data, so it has no lifetimes");
        }
        let name = &input.ident;
        let (_, type_arguments, _) = input.generics.split_for_impl();
        Ok(Self {
            kind: RecordKind::Struct,
            cuda_name: cuda_name(name),
            ty: quote!(#name #type_arguments),
            generics: input.generics.clone(),
            fields: declared.fields.iter().cloned().collect(),
            members: declared.fields.members().collect(),
            is_indexable: find_attribute(&input.attrs, "indexable").is_some(),
        })
    }

    /// `(T0, T1, ..)`. It is like a tuple struct in all but its spelling.
    pub fn tuple(length: usize) -> Self {
        let types: Vec<_> = (0..length).map(|position| format_ident!("T{position}")).collect();
        let as_struct = parse_quote!(struct Tuple<#(#types),*>(#(#types),*););
        let as_struct = Self::parse(&as_struct).expect("a tuple struct is a record");
        Self { kind: RecordKind::Tuple, ty: quote!((#(#types,)*)), ..as_struct }
    }

    pub fn field_types(&self) -> Vec<&Type> {
        self.fields.iter().map(|field| &field.ty).collect()
    }

    /// `impl<..> Trait for Type<..> where ..`. If the record has a type parameter, each field must meet `field_bound`.
    pub fn impl_header(&self, implemented: &TokenStream, field_bound: &TokenStream) -> TokenStream {
        let mut generics = self.generics.clone();
        if generics.type_params().next().is_some() {
            let predicates = &mut generics.make_where_clause().predicates;
            for ty in self.field_types() {
                predicates.push(parse_quote!(#ty: #field_bound));
            }
        }
        let ty = &self.ty;
        let (generics, _, bounds) = generics.split_for_impl();
        quote!(impl #generics #implemented for #ty #bounds)
    }

    /// The expression that makes a record from a value for each field.
    pub fn construct(&self, values: impl Iterator<Item = TokenStream>) -> TokenStream {
        let members = &self.members;
        match self.kind {
            RecordKind::Struct => quote!(Self { #(#members: #values,)* }),
            RecordKind::Tuple => quote!((#(#values,)*)),
        }
    }
}
