//! The signature of a kernel or a helper.

use super::refuse;
use super::types::without_groups;
use proc_macro2::Span;
use quote::format_ident;
use syn::{Block, FnArg, Ident, Pat, PatType, Result, ReturnType, Signature, Stmt, Type, TypeReference, parse_quote};

/// A signature that has been checked, and that has a plain name for each parameter.
#[derive(Clone)]
pub struct Declaration {
    pub signature: Signature,
    pub parameters: Vec<Parameter>,
    /// A `let` for each parameter that was a pattern.
    prologue: Vec<Stmt>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    /// Whether its name has `mut` before it.
    pub is_mutable: bool,
    /// Whether it is the team of a `#[kernel(team)]`.
    pub is_team: bool,
}

impl Declaration {
    pub fn parse(signature: &Signature) -> Result<Self> {
        if let Some(keyword) = signature.asyncness {
            return refuse(keyword, "kernels and helpers cannot be `async`");
        }
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return refuse(lifetime, "kernels and helpers cannot name lifetimes: leave them out");
        }
        let mut signature = signature.clone();
        let mut parameters = Vec::new();
        let mut prologue = Vec::new();
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            let parameter = match input {
                FnArg::Receiver(receiver) => {
                    let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
                    Parameter {
                        name: receiver.self_token.into(),
                        ty: (*receiver.ty).clone(),
                        is_mutable,
                        is_team: false,
                    }
                }
                FnArg::Typed(typed) => {
                    let name = give_plain_name(typed, position, &mut prologue);
                    let is_mutable = matches!(&*typed.pat, Pat::Ident(plain) if plain.mutability.is_some());
                    Parameter { name, ty: (*typed.ty).clone(), is_mutable, is_team: false }
                }
            };
            parameter.check_type()?;
            parameters.push(parameter);
        }
        Ok(Self { signature, parameters, prologue })
    }

    pub fn output(&self) -> Type {
        match &self.signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// The body that goes with this signature: it first takes apart the parameters that were patterns.
    pub fn with_prologue(&self, body: &Block) -> Block {
        let statements = self.prologue.iter().chain(&body.stmts);
        Block { brace_token: body.brace_token, stmts: statements.cloned().collect() }
    }
}

/// Returns the parameter's name. A pattern gets a new name, and moves into a `let` in the prologue.
fn give_plain_name(input: &mut PatType, position: usize, prologue: &mut Vec<Stmt>) -> Ident {
    match &*input.pat {
        Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => plain.ident.clone(),
        pattern => {
            let name = format_ident!("_argument{}", position, span = Span::mixed_site());
            prologue.push(parse_quote!(let #pattern = #name;));
            *input.pat = parse_quote!(#name);
            name
        }
    }
}

impl Parameter {
    /// The type, if it is a reference.
    pub fn reference(&self) -> Option<&TypeReference> {
        if let Type::Reference(reference) = without_groups(&self.ty) { Some(reference) } else { None }
    }

    pub fn is_reference(&self) -> bool {
        self.reference().is_some()
    }

    pub fn is_mutable_reference(&self) -> bool {
        self.reference().is_some_and(|reference| reference.mutability.is_some())
    }

    /// `T`, for a parameter of type `T`, `&T` or `&mut T`.
    pub fn value_type(&self) -> &Type {
        self.reference().map_or(&self.ty, |reference| &reference.elem)
    }

    fn check_type(&self) -> Result<()> {
        match without_groups(self.value_type()) {
            Type::ImplTrait(_) | Type::TraitObject(_) => {
                refuse(&self.ty, "kernels and helpers take values, references, slices and `&View`s of named types")
            }
            _ => Ok(()),
        }
    }
}
