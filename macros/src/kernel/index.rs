//! `#[kernel(index)]`: a function of an index.

use super::form::{Form, Origin, first_parameter};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Result, Signature};

pub fn form(signature: &Signature) -> Result<Form> {
    let expected = "an index kernel's first parameter is its index, such as `i: usize`";
    let index_type = first_parameter(signature, expected)?.ty;
    Ok(Form {
        generics: signature.generics.clone(),
        kernel_trait: quote!(IndexKernel<#index_type>),
        other_items: TokenStream::new(),
        call_generics: Generics::default(),
        call_parameters: quote!(index: #index_type),
        origins: vec![Origin::Launch(quote!(index))],
    })
}
