//! Bounds on a loop's rounds that follow from the length of an array.
//!
//! Only its type tells that length. So each `a.len()` ties a slot to the type of `a`, and an estimate asks the slot.

use super::state::Lowering;
use super::syntax::without_parentheses;
use crate::names::runtime;
use crate::parse::find_attribute;
use crate::tree::{Expr, Kind, Rounds, Value};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr as Syntax, ExprMethodCall, Result, Token, UnOp};

/// The `len` that a chain calls, since a user's trait may give arrays another.
pub const LEN_OF_SEQUENCE: &str = "len_of_array_or_slice";

/// A method that only a rewrite calls. It does nothing but tie a slot to its receiver, which may have no `len`.
pub const MEASURE: &str = "measure_for_rounds_of_chain";

/// The attribute by which the loop of a chain lists expressions that its rounds do not exceed.
pub const AT_MOST: &str = "rounds_of_chain_at_most";

/// The library's function that makes an estimate from a slot.
const LENGTH_IN: &str = "length_in";

/// The receiver of a `len`, in a form that computes nothing.
struct Receiver {
    place: TokenStream,
    /// It tells the place from those of locals with the same name.
    key: String,
}

impl Lowering {
    /// Returns the lowered call. If it is a `len`, it now also ties a slot to the type of its receiver.
    pub(super) fn measured(&mut self, call: &ExprMethodCall, lowered: Value) -> Value {
        let Some(Receiver { place, key }) = self.receiver_of_len(call) else { return lowered };
        let value = Box::new(Expr { kind: Kind::Value(lowered), span: call.method.span() });
        Value::Measured { value, place, ty: self.add_measured_type(key) }
    }

    /// The estimate of a `len` that has been lowered.
    pub(super) fn estimate_length(&self, call: &ExprMethodCall) -> Option<TokenStream> {
        let slot = self.measured_type(&self.receiver_of_len(call)?.key)?;
        let runtime = runtime();
        let length_in = quote::format_ident!("{LENGTH_IN}");
        Some(quote!(#runtime::#length_in(#slot)))
    }

    fn receiver_of_len(&self, call: &ExprMethodCall) -> Option<Receiver> {
        let is_len = ["len", LEN_OF_SEQUENCE, MEASURE].iter().any(|name| call.method == name) && call.args.is_empty();
        if is_len { self.receiver(&call.receiver) } else { None }
    }

    fn receiver(&self, expression: &Syntax) -> Option<Receiver> {
        let within = |base: &Syntax, part: &dyn Fn(TokenStream) -> TokenStream| {
            let Receiver { place, key } = self.receiver(base)?;
            Some(Receiver { place: part(place), key: key + &part(TokenStream::new()).to_string() })
        };
        let runtime = runtime();
        match without_parentheses(expression) {
            Syntax::Path(path) => {
                let place = path.to_token_stream();
                let key = self.find_local(&path.path).map_or(place.to_string(), |local| local.number.to_string());
                Some(Receiver { place, key })
            }
            Syntax::Field(syn::ExprField { base, member, .. }) => within(base, &|base| quote!(#base.#member)),
            Syntax::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => within(&unary.expr, &|base| quote!((*#base))),
            // Every item has the same type.
            Syntax::Index(item) if !matches!(without_parentheses(&item.index), Syntax::Range(_)) => {
                within(&item.expr, &|base| quote!(#base[#runtime::At(0)]))
            }
            _ => None,
        }
    }

    /// What is known of a loop's rounds, from any estimate of its range and from its attributes.
    pub(super) fn rounds(&self, most_rounds: Option<TokenStream>, attributes: &[Attribute]) -> Result<Rounds> {
        let mut bounds = Vec::from_iter(most_rounds);
        if let Some(attribute) = find_attribute(attributes, AT_MOST) {
            bounds.clear();
            for count in attribute.parse_args_with(Punctuated::<Syntax, Token![,]>::parse_terminated)? {
                let counter = self.estimate_counter(&syn::parse_quote!(0..(#count)));
                bounds.extend(counter.and_then(|counter| self.most_rounds(&counter, None)));
            }
        }
        Ok(match &bounds[..] {
            [] => Rounds::Unknown,
            [constant] if !mentions(constant.clone(), LENGTH_IN) => Rounds::AtMost(constant.clone()),
            _ => Rounds::AtMostEach(bounds),
        })
    }
}

fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(found) => found == name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
