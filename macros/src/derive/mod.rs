//! `#[derive(Aggregate)]`, and the part of it that makes a type usable in kernels.

mod enumeration;
mod record;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use record::Record;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

fn any_data() -> TokenStream {
    let runtime = crate::runtime();
    quote!(#runtime::Data)
}

pub fn data(input: &DeriveInput) -> Result<TokenStream> {
    Ok(Record::declared(input)?.data(any_data()))
}

pub fn aggregate(input: DeriveInput) -> Result<TokenStream> {
    if let Data::Enum(variants) = &input.data {
        return enumeration::expand(&input, variants);
    }
    let record = Record::declared(&input)?;
    record.fields.iter().try_for_each(|field| crate::advice::check_field(&field.ty))?;
    if record.fields.len() > 64 {
        return Err(Error::new_spanned(
            &input.ident,
            "an aggregate has at most 64 properties: group some in a nested one",
        ));
    }
    // A generic struct of the user's must not hold a view, since its `Drop` or `Deref` could carry that out of the kernel.
    let data = record.data(quote!(::corpuscle::Aggregate));
    Ok([data, record.aggregate(), record.handles(), record.position()?].into_iter().collect())
}

/// Tuples are records whose fields are numbered.
pub fn tuples() -> TokenStream {
    let tuple = |length: usize| {
        let names: Vec<_> = (0..length).map(|position| format_ident!("T{position}")).collect();
        let Ok(mut record) = Record::declared(&parse_quote!(struct Tuple<#(#names),*>(#(#names),*);)) else {
            unreachable!("a tuple struct is a record")
        };
        (record.ty, record.is_tuple) = (quote!((#(#names,)*)), true);
        [record.data(any_data()), record.aggregate()]
    };
    (0..=8).flat_map(tuple).collect()
}
