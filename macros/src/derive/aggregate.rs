//! The impls that make a struct or a tuple storable. Each field is a property, with a column of its own.

use super::record::{Record, RecordKind};
use crate::names::{member_name, runtime};
use proc_macro2::TokenStream;
use quote::quote;

pub fn impls(record: &Record) -> TokenStream {
    let aggregate = aggregate_impl(record);
    let whole = whole_impl(record);
    let properties = property_impls(record);
    quote!(#aggregate #whole #properties)
}

fn aggregate_impl(record: &Record) -> TokenStream {
    let runtime = runtime();
    let aggregate = quote!(::corpuscle::Aggregate);
    let impl_aggregate = record.impl_header(&aggregate, &aggregate);
    let members = &record.members;
    let names = members.iter().map(member_name);
    let types = record.field_types();
    let count = members.len();
    let positions: Vec<_> = (0..count).collect();

    let zero = record.construct(types.iter().map(|ty| quote!(<#ty as #aggregate>::zero())));
    let load = record.construct(types.iter().enumerate().map(|(position, ty)| {
        quote! {
            if mask >> #position & 1 != 0 {
                unsafe { columns[#position].load::<#ty>(index) }
            } else {
                <#ty as #aggregate>::zero()
            }
        }
    }));
    let read_host = record.construct((0..count).map(|position| quote!(unsafe { columns[#position].read_host(index) })));
    let duplicate = record.construct(members.iter().map(|member| quote!(#aggregate::duplicate(&self.#member))));
    quote! {
        #[automatically_derived]
        #[allow(unused_variables, unused_mut, unused_unsafe, clippy::unused_unit, clippy::undocumented_unsafe_blocks)]
        unsafe #impl_aggregate {
            const BYTES: usize = 0 #(+ <#types as #aggregate>::BYTES)*;
            const PROPERTIES: &'static [#runtime::PropertyInfo] = &[#(#runtime::PropertyInfo::of::<#types>(#names)),*];
            const SCALAR_SIZES: usize = 0 #(| <#types as #aggregate>::SCALAR_SIZES)*;
            const IS_FLAT: bool = true #(&& <#types as #aggregate>::IS_FLAT)*;
            const HAS_BOUNDED_LIST: bool = false #(|| <#types as #aggregate>::HAS_BOUNDED_LIST)*;
            type Columns = [#runtime::Planes; #count];

            #[inline(always)]
            fn zero() -> Self { #zero }

            #[inline(always)]
            fn split(mut planes: #runtime::Planes) -> Self::Columns { [#(planes.take::<#types>()),*] }

            #[inline(always)]
            unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self { #load }

            #[inline(always)]
            unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
                #(if mask >> #positions & 1 != 0 { unsafe { columns[#positions].store(index, &self.#members) } })*
            }

            #[inline(always)]
            unsafe fn read_host(columns: &Self::Columns, index: usize) -> Self { #read_host }

            #[inline(always)]
            unsafe fn write_host(&self, columns: &Self::Columns, index: usize) {
                #(unsafe { columns[#positions].write_host(index, &self.#members) };)*
            }

            #[inline]
            fn duplicate(&self) -> Self { #duplicate }

            fn export(&self, sink: &mut impl #runtime::Sink) {
                #(#aggregate::export(&self.#members, sink);)*
            }

            fn import(&mut self, source: &mut impl #runtime::Source) {
                #(#aggregate::import(&mut self.#members, source);)*
            }
        }
    }
}

/// A view returns a struct as it is. It returns a tuple member by member, which the library implements itself.
fn whole_impl(record: &Record) -> Option<TokenStream> {
    if record.kind == RecordKind::Tuple {
        return None;
    }
    let runtime = runtime();
    let impl_whole = record.impl_header(&quote!(#runtime::Whole), &quote!(::corpuscle::Aggregate));
    Some(quote!(#[automatically_derived] #impl_whole {}))
}

/// The impls that give the type of the property at each position.
fn property_impls(record: &Record) -> TokenStream {
    let property_impl = |(position, ty)| {
        let has_property = quote!(::corpuscle::support::HasProperty<#position>);
        let impl_has_property = record.impl_header(&has_property, &quote!(::corpuscle::Aggregate));
        quote! {
            #[automatically_derived]
            #[allow(clippy::undocumented_unsafe_blocks)]
            unsafe #impl_has_property { type Value = #ty; }
        }
    };
    record.field_types().into_iter().enumerate().map(property_impl).collect()
}
