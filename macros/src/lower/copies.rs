//! Which loops the CPU's body has written out.
//!
//! A CPU vectorises a stencil only if no loop is left in it, and Rust has no way to ask for unrolling. So the body of such
//! a loop becomes a closure, which is inlined once for each round. That is kept to functions that take a `Stencil`, since
//! a macro cannot tell how large the copies will be.

use super::state::Lowering;
use crate::names::runtime;
use crate::parse::short_name;
use crate::tree::{Block, Copies, Expr, Kind, Local, Place, Rounds};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::{Result, Type};

/// A macro does not know the length of an array. The loops within one over an array count it as this.
const TYPICAL_ARRAY_LENGTH: u64 = 4;

#[derive(Default)]
pub struct CopyState {
    /// A constant expression for what one more copy of a body here would cost, in reads of one number: the size of the
    /// stencil's points, times the copies that the enclosing loops make. It is `None` without a stencil.
    cost: Option<TokenStream>,
    /// The numbers of the locals that may be without a value for a while: moved out of, or not yet assigned.
    may_be_empty: HashSet<usize>,
    /// Those of them that have been assigned to, whole or by a field.
    refilled: Vec<usize>,
}

impl CopyState {
    pub fn add_parameter(&mut self, ty: &Type) {
        if short_name(ty) == "Stencil<>" {
            let runtime = runtime();
            self.cost = Some(quote!({
                #[allow(unused_imports)]
                use #runtime::NotAStencil as _;
                <#ty>::COST_OF_READ
            }));
        }
    }

    pub fn add_mutable(&mut self, local: &Local) {
        self.may_be_empty.insert(local.number);
    }

    /// A number is `Copy`, so nothing moves out of it.
    pub fn add_number(&mut self, local: &Local) {
        self.may_be_empty.remove(&local.number);
    }

    pub fn add_assignment(&mut self, place: &Expr) {
        match &place.kind {
            Kind::Place(Place::Field { base, .. }) => self.add_assignment(base),
            Kind::Place(Place::Local(local)) if self.may_be_empty.contains(&local.number) => {
                self.refilled.push(local.number);
            }
            _ => {}
        }
    }
}

impl Lowering {
    /// Lowers the body of a loop, and says how the CPU's is written out, if it is.
    pub(super) fn loop_body(&mut self, rounds: &Rounds, body: &syn::Block) -> Result<(Block, Option<Copies>)> {
        let runtime = runtime();
        let Some(outside) = self.copies.cost.clone() else { return Ok((self.block(body)?, None)) };
        let (copies, count) = match rounds {
            Rounds::AtMost(most) => {
                let count = quote!(#runtime::copies_on_cpu(#most, #outside));
                (Copies::Counted(count.clone()), count)
            }
            Rounds::OfArray => {
                let count = quote!(#runtime::copies_on_cpu(#TYPICAL_ARRAY_LENGTH, #outside));
                (Copies::OfArray { if_any: count.clone() }, count)
            }
            Rounds::Unknown | Rounds::AtMostEach(_) => return Ok((self.block(body)?, None)),
        };

        let outer_locals = self.local_count();
        let earlier_refills = self.copies.refilled.len();
        self.copies.cost = Some(quote!(#runtime::cost_within(#count, #outside)));
        let body = self.block(body);
        self.copies.cost = Some(outside);
        let body = body?;

        // A closure can neither jump out, nor borrow a local that has no value.
        let refills_outer_local = self.copies.refilled[earlier_refills..].iter().any(|&local| local < outer_locals);
        let can_be_closure = !refills_outer_local && !has_jump(body.to_token_stream());
        Ok((body, can_be_closure.then_some(copies)))
    }
}

/// In the CPU's body a `return` is a `break` too.
fn has_jump(code: TokenStream) -> bool {
    code.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "break" || word == "continue",
        TokenTree::Group(group) => has_jump(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
