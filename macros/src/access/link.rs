//! One link of the chain: the call on `Access` that records one use of a parameter.

use crate::names::{member_key, runtime};
use crate::tree::Slot;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Member, Type};

/// What is done with a place.
#[derive(Clone, Copy)]
pub enum Usage {
    Read,
    Write,
    /// An assignment that every call reaches.
    Overwrite,
    /// It is the argument of a callee, which knows what it does with it.
    Pass {
        callee: Slot,
        position: usize,
        is_certain: bool,
    },
}

/// How much of the parameter a place is.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// All of one field.
    Field(&'a Member),
    /// A field or an item within one field.
    WithinField(&'a Member),
    /// Something behind an index into the parameter itself.
    Unknown,
}

impl Extent<'_> {
    /// The extent of something inside this one.
    pub fn within(self) -> Self {
        match self {
            Self::Field(member) | Self::WithinField(member) => Self::WithinField(member),
            Self::Whole | Self::Unknown => Self::Unknown,
        }
    }
}

/// The link for a parameter whose type is `value_type` or a reference to it.
pub fn link(value_type: &Type, extent: Extent<'_>, usage: Usage) -> TokenStream {
    let mask = mask(value_type, extent);
    match (usage, extent) {
        (Usage::Read, _) => quote!(.read(#mask)),
        (Usage::Overwrite, Extent::Whole) => quote!(.overwrite(#mask)),
        (Usage::Overwrite, Extent::Field(_)) => quote!(.overwrite_field(#mask)),
        (Usage::Overwrite | Usage::Write, _) => quote!(.write(#mask)),
        (Usage::Pass { callee, position, is_certain }, Extent::Whole) => {
            quote!(.pass_whole(#callee.access::<#value_type>(#position), #is_certain))
        }
        (Usage::Pass { callee, position, .. }, _) => {
            quote!(.pass_part(#callee.access::<#value_type>(#position), #mask))
        }
    }
}

/// The expression for the properties that the extent touches, with a bit for each.
fn mask(value_type: &Type, extent: Extent<'_>) -> TokenStream {
    let (Extent::Field(member) | Extent::WithinField(member)) = extent else { return quote!(!0) };
    let runtime = runtime();
    let key = member_key(member);
    // `field_mask` refuses a field that is host-only, and that error should point at the field.
    let span = Span::call_site().located_at(member.span());
    quote_spanned!(span=> <<#value_type as #runtime::Operand>::Erased as #runtime::Data>::field_mask::<#key>())
}
