//! Assignments, blocks, branches, loops and jumps.

use super::site::{Site, checked_by};
use crate::tree::{Arm, Block, BlockPrefix, Control, Copies, Label, LoopHeader, Range, Slot};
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
        Control::Loop { header, body, facts, copies: Some(copies), .. } => {
            written_out(header, body, *facts, copies, site)
        }
        Control::Loop { label, header, body, facts, copies: None } => {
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

/// A loop whose body is a closure, which is called so often without a loop. Any rounds that are left follow in a loop.
fn written_out(header: &LoopHeader, body: &Block, facts: Slot, copies: &Copies, site: Site) -> TokenStream {
    let span = site.span;
    let take_round = site.library("take_round");
    let repeat = site.library("repeat_round");
    let repeat_for_array = site.library("repeat_round_for_array");
    let calls = match copies {
        // A count that depends on a generic parameter cannot be a generic argument, but its bits can be tested.
        Copies::Counted(count) => {
            let bits = [16_u64, 8, 4, 2, 1];
            quote_spanned!(span=> #(if const { #count & #bits != 0 } { #repeat::<#bits>(&mut round); })*)
        }
        Copies::OfArray { if_any } => {
            quote_spanned!(span=> if const { #if_any != 0 } { #repeat_for_array(#facts, &mut round); })
        }
    };
    let sequence = sequence(header, facts, span)
        .map(|sequence| quote_spanned!(span=> let mut sequence = ::core::iter::IntoIterator::into_iter(#sequence);));
    // Once this is false it stays so: the condition of a `while` whose rounds are known is one comparison.
    let goes_on = match header {
        LoopHeader::Forever => quote!(true),
        LoopHeader::While { condition } => quote!(#condition),
        LoopHeader::ForArray { pattern, .. } | LoopHeader::ForRange { pattern, .. } => {
            quote_spanned!(span=> let ::core::option::Option::Some(#pattern) = ::core::iter::Iterator::next(&mut sequence))
        }
    };
    quote_spanned! {span=> {
        #sequence
        let mut round = #take_round(#[inline(always)] || if #goes_on { let () = #body; true } else { false });
        #calls
        while round() {}
    }}
}

fn loop_header(header: &LoopHeader, facts: Slot, span: Span) -> TokenStream {
    match header {
        LoopHeader::Forever => quote_spanned!(span=> loop),
        LoopHeader::While { condition } => quote_spanned!(span=> while #condition),
        LoopHeader::ForArray { pattern, .. } | LoopHeader::ForRange { pattern, .. } => {
            let sequence = sequence(header, facts, span);
            quote_spanned!(span=> for #pattern in #sequence)
        }
    }
}

/// What follows `in`, if the loop is a `for`.
fn sequence(header: &LoopHeader, facts: Slot, span: Span) -> Option<TokenStream> {
    match header {
        LoopHeader::Forever | LoopHeader::While { .. } => None,
        // This refuses any other iterator.
        LoopHeader::ForArray { array, .. } => Some(Site::of(array).tie("items", facts, array.to_token_stream())),
        LoopHeader::ForRange { range, .. } => {
            let Range { start, end, is_inclusive, is_reversed, step, .. } = &**range;
            let dots = if *is_inclusive { quote!(..=) } else { quote!(..) };
            let reversal = is_reversed.then(|| quote!(.rev()));
            let steps = step.as_ref().map(|step| {
                // This makes a step of zero a fault.
                let step = checked_by("step", step);
                quote_spanned!(span=> .step_by(#step))
            });
            Some(quote_spanned!(span=> (#start #dots #end) #reversal #steps))
        }
    }
}
