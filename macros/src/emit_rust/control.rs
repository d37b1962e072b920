//! Assignments, blocks, branches, loops and jumps.

use super::site::{Site, checked_by};
use crate::tree::{Arm, BlockPrefix, Control, Label, LoopHeader, Range, Slot};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

pub fn control(control: &Control, site: Site) -> TokenStream {
    let span = site.span;
    match control {
        Control::Assign { place, value } => quote_spanned!(span=> #place = #value),
        Control::Update { operator, place, value, callee } => {
            // As for Rust's numbers, the value is computed before the place.
            let result = site.binary_operation(*operator, *callee);
            quote_spanned! {span=>
                match (#value, &mut #place) {
                    (right, place) => {
                        let left = *place;
                        *place = #result;
                    }
                }
            }
        }
        Control::Block { prefix: BlockPrefix::None, block } => quote!(#block),
        Control::Block { prefix: BlockPrefix::Label(label), block } => quote!(#label: #block),
        Control::Block { prefix: BlockPrefix::Unsafe, block } => quote_spanned!(span=> unsafe #block),
        Control::If { condition, then, otherwise } => {
            let otherwise = otherwise.as_ref().map(|otherwise| quote_spanned!(span=> else { #otherwise }));
            quote_spanned!(span=> if #condition #then #otherwise)
        }
        Control::Match { value, arms } => quote_spanned!(span=> match #value { #(#arms)* }),
        Control::Loop { label, header, body, facts } => {
            let header = loop_header(header, *facts, span);
            quote!(#label: #header #body)
        }
        Control::Break { label, value } => quote_spanned!(span=> break #label #value),
        Control::Continue { label } => quote_spanned!(span=> continue #label),
        Control::Return { value } => {
            let label = Label::BODY;
            quote_spanned!(span=> break #label #value)
        }
    }
}

impl ToTokens for Arm {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { pattern, guard, body } = self;
        let guard = guard.as_ref().map(|guard| quote!(if #guard));
        tokens.extend(quote!(#pattern #guard => #body,));
    }
}

fn loop_header(header: &LoopHeader, facts: Slot, span: Span) -> TokenStream {
    match header {
        LoopHeader::Forever => quote_spanned!(span=> loop),
        LoopHeader::While { condition } => quote_spanned!(span=> while #condition),
        LoopHeader::ForArray { pattern, array } => {
            // This refuses any other iterator.
            let array = Site::of(array).tie("items", facts, array.to_token_stream());
            quote_spanned!(span=> for #pattern in #array)
        }
        LoopHeader::ForRange { pattern, range } => {
            let Range { start, end, is_inclusive, is_reversed, step } = &**range;
            let dots = if *is_inclusive { quote!(..=) } else { quote!(..) };
            let reversal = is_reversed.then(|| quote!(.rev()));
            let steps = step.as_ref().map(|step| {
                // This makes a step of zero a fault.
                let step = checked_by("step", step);
                quote_spanned!(span=> .step_by(#step))
            });
            quote_spanned!(span=> for #pattern in (#start #dots #end) #reversal #steps)
        }
    }
}
