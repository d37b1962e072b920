//! Places and values. Whatever could bind less tightly than a field access is printed in parentheses.

use super::control::control;
use super::site::{Site, checked_by};
use crate::tree::{Expr, Field, Kind, Mapping, MappingSource, Place, Value};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};

impl ToTokens for Expr {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let site = Site::of(self);
        tokens.extend(match &self.kind {
            Kind::Place(inner) => place(inner, site),
            Kind::Value(inner) => value(inner, site),
            Kind::Control(inner) => {
                let control = control(inner, site);
                quote_spanned!(site.span=> (#control))
            }
        });
    }
}

fn place(place: &Place, site: Site) -> TokenStream {
    let span = site.span;
    match place {
        Place::Local(local) => {
            let mut name = local.name.clone();
            name.set_span(name.span().located_at(span));
            name.into_token_stream()
        }
        Place::Field { base, member } => quote_spanned!(span=> #base.#member),
        Place::Index { base, index, .. } => {
            // An index of this type makes a fault of what would be a panic.
            let at = site.library("At");
            quote_spanned!(span=> #base[#at(#index)])
        }
        Place::Slice { base, start, end, is_inclusive } => {
            let cut = site.library("Cut");
            let start = start.as_ref().map_or(quote_spanned!(span=> 0), ToTokens::to_token_stream);
            let end = match end {
                Some(last) if *is_inclusive => quote_spanned!(span=> Included(#last)),
                Some(end) => quote_spanned!(span=> Excluded(#end)),
                None => quote_spanned!(span=> Unbounded),
            };
            quote_spanned!(span=> #base[#cut(#start, ::core::ops::Bound::#end)])
        }
        Place::Deref { reference } => quote_spanned!(span=> (*#reference)),
    }
}

fn value(value: &Value, site: Site) -> TokenStream {
    let span = site.span;
    match value {
        Value::Constant(constant) if constant.is_none() => site.tie_operand(constant.slot, constant.tokens.clone()),
        Value::Constant(constant) => site.tie_value(constant.slot, constant.tokens.clone()),
        Value::Borrow { place, is_mutable: false } => quote_spanned!(span=> (&#place)),
        Value::Borrow { place, is_mutable: true } => quote_spanned!(span=> (&mut #place)),
        // An operation names its operands twice, so a `match` first computes them once.
        Value::Unary { operator, operand, callee } => {
            let result = site.unary_operation(*operator, *callee);
            quote_spanned!(span=> (match (#operand,) { (left,) => #result }))
        }
        Value::Binary { operator, left, right, callee } => {
            let result = site.binary_operation(*operator, *callee);
            quote_spanned!(span=> (match (#left, #right,) { (left, right,) => #result }))
        }
        Value::Compare { operator, left, right } => {
            // C++ would not follow a user's `PartialOrd`.
            let left = checked_by("comparable", left);
            let right = checked_by("comparable", right);
            quote_spanned!(span=> (#left #operator #right))
        }
        Value::ShortCircuit { operator, left, right } => quote_spanned!(span=> (#left #operator #right)),
        Value::Cast { value, to, ty } => site.tie_value(*ty, quote_spanned!(span=> #value as #to)),
        Value::Call { twin, arguments, callee } => {
            site.tie_call(*callee, quote_spanned!(span=> #twin(#(#arguments),*)))
        }
        Value::MethodCall { receiver, twin, arguments, callee } => {
            site.tie_call(*callee, quote_spanned!(span=> #receiver.#twin(#(#arguments),*)))
        }
        Value::Record { path, fields, rest, ty } => {
            site.tie_operand(*ty, record(path.as_ref(), fields, rest.as_deref(), span))
        }
        Value::Array { items, ty } => site.tie_value(*ty, quote_spanned!(span=> [#(#items),*])),
        Value::Repeat { item, length, ty } => site.tie_value(*ty, quote_spanned!(span=> [#item; #length])),
        Value::Typed { value, ty } => site.tie_operand(*ty, value.to_token_stream()),
        Value::Measured { value, place, ty } => {
            let tie = site.tie_operand(*ty, quote_spanned!(span=> &#place));
            quote_spanned!(span=> (if false { #tie; loop {} } else { #value }))
        }
        Value::Mapping(inner) => mapping(inner, site),
    }
}

fn mapping(Mapping { source, parameter, body, ty, facts }: &Mapping, site: Site) -> TokenStream {
    let span = site.span;
    let closure = quote_spanned!(span=> #[inline(always)] |#parameter| #body);
    let result = match source {
        MappingSource::Items(receiver) => quote_spanned!(span=> #receiver.map_of_array_or_option(#closure)),
        MappingSource::Positions { from_fn } => quote_spanned!(span=> #from_fn(#closure)),
    };
    site.tie_operand(*facts, site.tie_operand(*ty, result))
}

fn record(path: Option<&syn::Path>, fields: &[Field<Expr>], rest: Option<&Expr>, span: Span) -> TokenStream {
    let members = fields.iter().map(|field| &field.member);
    let values = fields.iter().map(|field| &field.content);
    let rest = rest.map(|rest| quote_spanned!(span=> ..#rest));
    match path {
        Some(path) => quote_spanned!(span=> #path { #(#members: #values,)* #rest }),
        None => quote_spanned!(span=> (#(#values,)*)),
    }
}
