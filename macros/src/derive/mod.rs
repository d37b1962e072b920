//! `#[derive(Aggregate)]`, and the part of it that the library's own types and a kernel's arguments use.
//!
//! `Data` makes a type usable in kernels. `Aggregate` also makes it storable in containers.

mod aggregate;
mod data;
mod enumeration;
mod properties;
mod record;

use crate::advice;
use crate::parse::refuse;
use data::FieldBound;
use proc_macro2::TokenStream;
use quote::quote;
use record::{MOST_PROPERTIES, Record};
use syn::{Data, DeriveInput, Result};

const LONGEST_TUPLE: usize = 8;

pub fn aggregate(input: &DeriveInput) -> Result<TokenStream> {
    if let Data::Enum(declared) = &input.data {
        return enumeration::impls(&input.ident, declared);
    }
    let record = Record::parse(input)?;
    for field in &record.fields {
        advice::check_property(&field.ty)?;
    }
    if record.fields.len() > MOST_PROPERTIES {
        let message = format!("an aggregate has at most {MOST_PROPERTIES} properties: group some in a nested one");
        return refuse(&input.ident, &message);
    }
    let data = data::impls(&record, FieldBound::Aggregate);
    let aggregate = aggregate::impls(&record);
    let handles = properties::handles(&record);
    let particle = properties::particle_impl(&record)?;
    Ok(quote!(#data #aggregate #handles #particle))
}

pub fn data(input: &DeriveInput) -> Result<TokenStream> {
    Ok(data::impls(&Record::parse(input)?, FieldBound::Data))
}

/// The impls for tuples of every length that kernels can use.
pub fn tuples() -> TokenStream {
    let mut impls = TokenStream::new();
    for length in 0..=LONGEST_TUPLE {
        let tuple = Record::tuple(length);
        impls.extend(data::impls(&tuple, FieldBound::Data));
        impls.extend(aggregate::impls(&tuple));
    }
    impls
}
