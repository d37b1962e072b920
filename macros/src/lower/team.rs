//! The phases of a team kernel, such as `team.each(|lane| ..)`.
//!
//! A phase becomes a `from_fn` over the *slots* of a thread: all lanes on the CPU, and its own lane on a GPU. The library's
//! `from_fn` for it takes an `Fn`, so rustc refuses a phase that changes anything outside it.

use super::closure::apply;
use super::state::Lowering;
use super::syntax::{hidden_at, without_parentheses};
use crate::names::runtime;
use crate::parse::refuse;
use crate::tree::{Expr, Fact, Kind, Local, MappingSource, Place, Value};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr as Syntax, ExprMethodCall, Ident, Result, parse_quote};

#[derive(Default)]
pub struct TeamState {
    /// The parameter, if this is the body of a team kernel.
    pub team: Option<Local>,
    is_in_phase: bool,
    /// The phases so far. Each has shared memory of its own.
    phases: usize,
}

impl TeamState {
    /// What the slot of a call here stands for.
    pub fn callee(&self) -> Fact {
        if self.team.is_some() && !self.is_in_phase { Fact::CalleeOfTeam } else { Fact::Callee }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Each,
    Reduce,
    ExclusiveScan,
    Share,
    Tile,
}

impl Phase {
    fn named(method: &Ident) -> Option<Self> {
        match method.to_string().as_str() {
            "each" => Some(Self::Each),
            "reduce" => Some(Self::Reduce),
            "exclusive_scan" => Some(Self::ExclusiveScan),
            "share" => Some(Self::Share),
            "tile" => Some(Self::Tile),
            _ => None,
        }
    }
}

impl Lowering {
    /// Lowers a call of a method, if that is a phase of the team.
    pub(super) fn phase(&mut self, call: &ExprMethodCall) -> Result<Option<Value>> {
        let Some(phase) = Phase::named(&call.method).filter(|_| self.is_team(&call.receiver)) else { return Ok(None) };
        if self.teams.is_in_phase {
            let message = "all lanes must come to a phase together, so it cannot be inside another: move it out";
            return refuse(&call.method, message);
        }
        self.teams.phases += 1;
        self.teams.is_in_phase = true;
        let values = self.values_of_slots(phase, call);
        self.teams.is_in_phase = false;

        let span = call.method.span();
        let values = values?;
        Ok(Some(match phase {
            Phase::Each => values,
            Phase::Reduce => self.passed_to(quote!(total), values, span),
            Phase::ExclusiveScan => self.passed_to(quote!(totals_before), values, span),
            // The tile is a temporary, so the reference cannot last until the phase comes round again and overwrites it.
            Phase::Share | Phase::Tile => {
                let tile = Expr { kind: Kind::Value(self.passed_to(quote!(publish), values, span)), span };
                let items = Place::Field { base: Box::new(tile), member: parse_quote!(items) };
                Value::Borrow { place: Box::new(Expr { kind: Kind::Place(items), span }), is_mutable: false }
            }
        }))
    }

    fn is_team(&self, receiver: &Syntax) -> bool {
        let Syntax::Path(path) = without_parentheses(receiver) else { return false };
        self.find_local(&path.path)
            .zip(self.teams.team.as_ref())
            .is_some_and(|(local, team)| local.number == team.number)
    }

    /// Calls the phase's closure for each slot.
    fn values_of_slots(&mut self, phase: Phase, call: &ExprMethodCall) -> Result<Value> {
        let ExprMethodCall { receiver: team, method, turbofish, args, .. } = call;
        let Some(function) = args.first().filter(|_| args.len() == 1) else {
            return refuse(method, "a phase takes one closure, as in `team.each(|lane| ..)`");
        };
        if let Some(arguments) = turbofish.as_ref().filter(|_| phase != Phase::Tile) {
            return refuse(arguments, "only `tile` takes a length: this phase has one value for each lane");
        }
        let runtime = runtime();
        let span = hidden_at(method);
        let site = self.teams.phases;
        let length =
            turbofish.as_ref().map_or(quote!(_), |length| length.args.iter().map(|len| quote!(#len)).collect());
        let from_fn = match phase {
            Phase::Each | Phase::Reduce | Phase::ExclusiveScan => quote_spanned!(span=> #team.lanes_from_fn),
            Phase::Share => quote_spanned!(span=> #team.tile_of_lanes_from_fn::<#site, _>),
            Phase::Tile => quote_spanned!(span=> #team.tile_from_fn::<#site, #length, _>),
        };
        let argument_in = if phase == Phase::Tile { quote!(position_in) } else { quote!(lane_in) };

        let slot = self.new_local(span);
        let argument = self.new_local(span);
        let applied = apply(function, &[&argument])?;
        let of_slot = quote_spanned! {span=>
            |#slot| {
                let #argument = #runtime::team::#argument_in(#team, #slot);
                #applied
            }
        };
        self.mapping(MappingSource::Positions { from_fn }, &syn::parse2(of_slot)?)
    }

    /// The call of one of the library's helpers.
    fn passed_to(&mut self, helper: TokenStream, value: Value, span: Span) -> Value {
        let runtime = runtime();
        let twin = quote!(#runtime::team::#helper::as_helper);
        Value::Call { twin, arguments: vec![Expr { kind: Kind::Value(value), span }], callee: self.callee_slot() }
    }
}
