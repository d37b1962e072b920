//! `#[kernel(team)]`: an index kernel whose index is a team, and whose body may have phases (`lower/team.rs`).

use super::form::{Form, first_parameter};
use super::index;
use crate::names::runtime;
use crate::parse::{Declaration, refuse};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Result, Signature};

pub fn form(signature: &Signature) -> Result<Form> {
    let expected = "a team kernel's first parameter is its team, such as `team: Team<128>`";
    let first = first_parameter(signature, expected)?;
    if first.is_reference() {
        return refuse(&first.ty, expected);
    }
    index::form(signature)
}

/// Marks the first parameter as the team, and returns the impl that lets the launches of teams take the kernel.
pub fn declare(declaration: &mut Declaration) -> TokenStream {
    let team = &mut declaration.parameters[0];
    team.is_team = true;
    let team_type = &team.ty;
    let runtime = runtime();
    let name = &declaration.signature.ident;
    let (generics, type_arguments, bounds) = declaration.signature.generics.split_for_impl();
    quote!(impl #generics #runtime::team::TeamKernel<#team_type> for #name #type_arguments #bounds {})
}
