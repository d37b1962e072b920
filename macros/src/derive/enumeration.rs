//! The impls for an enum without fields, which is stored as its discriminant in an `i32`.

use crate::names::runtime;
use crate::parse::refuse;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, Fields, Ident, Result};

pub fn impls(name: &Ident, declared: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = declared.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        return refuse(&variant.fields, "an enum in a kernel has no fields: use a struct beside it");
    }
    if declared.variants.is_empty() {
        return refuse(name, "an enum in a kernel needs a variant");
    }
    let variants: Vec<_> = declared.variants.iter().map(|variant| &variant.ident).collect();
    let runtime = runtime();
    let data_impl = data_impl(name, &variants);
    let aggregate_impl = aggregate_impl(name, &variants);
    Ok(quote! {
        const _: () = {
            #(assert!(#name::#variants as i32 as i128 == #name::#variants as i128, "discriminants must fit an i32");)*
        };

        #[automatically_derived]
        impl #runtime::Operand for #name { type Erased = Self; }

        #[automatically_derived]
        impl #runtime::Comparable for #name {}

        #[automatically_derived]
        impl #runtime::Whole for #name {}

        #data_impl
        #aggregate_impl
    })
}

/// The discriminant of `self`. A plain cast would need the enum to be `Copy`.
fn discriminant(variants: &[&Ident]) -> TokenStream {
    quote!(match self { #(Self::#variants => Self::#variants as i32,)* })
}

fn data_impl(name: &Ident, variants: &[&Ident]) -> TokenStream {
    let runtime = runtime();
    let discriminant = discriminant(variants);
    quote! {
        #[automatically_derived]
        #[allow(clippy::undocumented_unsafe_blocks)]
        unsafe impl #runtime::Data for #name {
            const ALIGN: usize = 4;
            const SIZE: usize = 4;

            fn cuda_type(emitter: &mut #runtime::Emitter) -> ::std::string::String {
                <i32 as #runtime::Data>::cuda_type(emitter)
            }

            fn cuda_value(&self, emitter: &mut #runtime::Emitter) -> ::std::string::String {
                #runtime::Data::cuda_value(&#discriminant, emitter)
            }

            fn pack(&self, packer: &mut #runtime::Packer<'_>) {
                #runtime::Data::pack(&#discriminant, packer);
            }
        }
    }
}

/// A column can hold a number that is no variant's, after a merge has added to it. That loads as the first variant.
fn aggregate_impl(name: &Ident, variants: &[&Ident]) -> TokenStream {
    let runtime = runtime();
    let discriminant = discriminant(variants);
    let first = variants[0];
    quote! {
        #[automatically_derived]
        #[allow(clippy::undocumented_unsafe_blocks)]
        unsafe impl ::corpuscle::Aggregate for #name {
            const BYTES: usize = 4;
            const SCALAR_SIZES: usize = 4;
            const PROPERTIES: &'static [#runtime::PropertyInfo] = &[#runtime::PropertyInfo::of::<Self>("value")];
            type Columns = [#runtime::Planes; 1];

            #[inline(always)]
            fn zero() -> Self { Self::#first }

            fn duplicate(&self) -> Self { match self { #(Self::#variants => Self::#variants,)* } }

            fn scalars(report: &mut dyn FnMut(#runtime::Scalar)) { report(#runtime::Scalar::I32) }

            fn signature() -> ::std::string::String {
                let variants = [#(::std::format!("{} = {}", ::core::stringify!(#variants), Self::#variants as i32)),*];
                ::std::format!("enum {{{}}}", variants.join(", "))
            }

            #[inline(always)]
            fn split(planes: #runtime::Planes) -> Self::Columns { [planes] }

            #[inline(always)]
            unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self {
                match unsafe { <i32 as ::corpuscle::Aggregate>::load(columns, index, mask) } {
                    #(stored if stored == Self::#variants as i32 => Self::#variants,)*
                    _ => Self::#first,
                }
            }

            #[inline(always)]
            unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
                unsafe { ::corpuscle::Aggregate::store(&#discriminant, columns, index, mask) }
            }
        }
    }
}
