//! Which loops the CPU's body has written out.
//!
//! A CPU vectorises a stencil only if no loop is left in it, and Rust has no way to ask for unrolling. So the body of such
//! a loop becomes a closure, which is inlined once for each round. A macro cannot tell how large the copies will be,
//! so that is kept to functions that take a `Stencil`, and to those that take a long array of what one has read.

use super::state::Lowering;
use crate::names::runtime;
use crate::parse::{short_name, without_groups};
use crate::tree::{Block, Copies, Expr, Kind, Local, Place, Rounds};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::{Result, Type};

/// A macro does not know the length of an array. The loops within one over an array count it as this.
const TYPICAL_ARRAY_LENGTH: u64 = 4;

/// The compiler unrolls a loop over an array of up to so many items by itself.
const SHORT_ARRAY_LENGTH: u64 = 8;
/// The longest body that is written out for an array's sake, in characters.
const LONGEST_BODY: usize = 400;

/// Which of a function's loops are written out.
#[derive(Clone, Default)]
enum Scope {
    #[default]
    None,
    /// The outermost, if they have many rounds and a short body.
    LongLoops,
    /// As many as the budget allows. `cost` is a constant expression for what one more copy of a body here would cost, in
    /// reads of one number: the size of the stencil's points, times the copies that the enclosing loops make.
    Stencil { cost: TokenStream },
}

/// Whether a type is spelled as an array that may be long, and that is neither an index nor a matrix.
fn is_long_array(ty: &Type) -> bool {
    match without_groups(ty) {
        Type::Reference(reference) => is_long_array(&reference.elem),
        Type::Array(array) => {
            let length = array.len.to_token_stream().to_string().parse::<u64>();
            let item = short_name(&array.elem);
            let is_index = ["i64", "i32", "u32", "usize"].contains(&item.as_str());
            !item.is_empty() && !is_index && !length.is_ok_and(|length| length <= SHORT_ARRAY_LENGTH)
        }
        _ => false,
    }
}

#[derive(Default)]
pub struct CopyState {
    scope: Scope,
    /// The numbers of the locals that may be without a value for a while: moved out of, or not yet assigned.
    may_be_empty: HashSet<usize>,
    /// Those of them that have been assigned to, whole or by a field.
    refilled: Vec<usize>,
}

impl CopyState {
    pub fn add_parameter(&mut self, ty: &Type) {
        if short_name(ty) == "Stencil<>" {
            let runtime = runtime();
            let cost = quote!({
                #[allow(unused_imports)]
                use #runtime::NotAStencil as _;
                <#ty>::COST_OF_READ
            });
            self.scope = Scope::Stencil { cost };
        } else if is_long_array(ty) && matches!(self.scope, Scope::None) {
            self.scope = Scope::LongLoops;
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
        let most_rounds = match rounds {
            Rounds::AtMost(most) => Some(most.clone()),
            Rounds::OfArray => Some(quote!(#TYPICAL_ARRAY_LENGTH)),
            Rounds::Unknown | Rounds::AtMostEach(_) => None,
        };
        let is_short = body.to_token_stream().to_string().len() <= LONGEST_BODY;
        let (count, inner_scope) = match (&self.copies.scope, most_rounds) {
            (Scope::Stencil { cost }, Some(most)) => {
                let count = quote!(#runtime::copies_on_cpu(#most, #cost));
                let cost = quote!(#runtime::cost_within(#count, #cost));
                (Some(count), Scope::Stencil { cost })
            }
            (Scope::Stencil { .. }, None) => (None, self.copies.scope.clone()),
            (Scope::LongLoops, Some(most)) if is_short && matches!(rounds, Rounds::OfArray) => {
                (Some(quote!(#runtime::copies_on_cpu(#most, 1))), Scope::None)
            }
            (Scope::LongLoops, Some(most)) if is_short => {
                let count = quote!(#runtime::copies_beyond(#SHORT_ARRAY_LENGTH, #most));
                (Some(count), Scope::None)
            }
            (Scope::LongLoops | Scope::None, _) => (None, Scope::None),
        };
        let copies = count.map(|count| match rounds {
            Rounds::OfArray => Copies::OfArray { if_any: count },
            _ => Copies::Counted(count),
        });

        let outer_locals = self.local_count();
        let earlier_refills = self.copies.refilled.len();
        let outer_scope = std::mem::replace(&mut self.copies.scope, inner_scope);
        let body = self.block(body);
        self.copies.scope = outer_scope;
        let body = body?;

        // A closure can neither jump out, nor borrow a local that has no value.
        let refills_outer_local = self.copies.refilled[earlier_refills..].iter().any(|&local| local < outer_locals);
        let copies = copies.filter(|_| !refills_outer_local && !has_jump(body.to_token_stream()));
        Ok((body, copies))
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
