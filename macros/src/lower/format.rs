//! Reads the arguments of `println!` and its kin. A GPU cannot format, so it sends the host a format and the values.

use crate::parse::refuse;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Expr, Ident, LitStr, Result};

/// A format in the form that the library reads, whose placeholders are `{}` or `{.N}`, and the value for each.
#[derive(Default)]
pub struct Message {
    pub format: String,
    pub values: Vec<TokenStream>,
}

impl Message {
    /// Reads arguments like those of `format!`. If there are none, the message is `default`.
    pub fn parse(arguments: &[Expr], default: &str) -> Result<Self> {
        let Some((format, values)) = arguments.split_first() else {
            return Ok(Self { format: default.replace('{', "{{").replace('}', "}}"), values: Vec::new() });
        };
        let literal: LitStr = syn::parse2(format.to_token_stream())?;
        let unsupported =
            || Error::new_spanned(&literal, "a kernel formats with `{}`, `{name}` and `{:.3}`, one value each");

        let mut message = Self::default();
        let mut values = values.iter();
        let format = literal.value();
        let mut rest = format.as_str();
        while let Some((text, after_brace)) = rest.split_once('{') {
            message.format += text;
            if let Some(after_escape) = after_brace.strip_prefix('{') {
                message.format += "{{";
                rest = after_escape;
                continue;
            }
            let (inside, after_placeholder) = after_brace.split_once('}').ok_or_else(unsupported)?;
            let Placeholder { name, precision } = Placeholder::parse(inside).ok_or_else(unsupported)?;
            let value = match name {
                Some(mut name) => {
                    // With the literal's span, the name means what it does where the user wrote it.
                    name.set_span(literal.span());
                    name.into_token_stream()
                }
                None => values.next().ok_or_else(unsupported)?.to_token_stream(),
            };
            message.format += &format!("{{{precision}}}");
            message.values.push(value);
            rest = after_placeholder;
        }
        message.format += rest;

        match values.next() {
            Some(unused) => refuse(unused, "the format has no place for this value"),
            None => Ok(message),
        }
    }
}

struct Placeholder<'a> {
    name: Option<Ident>,
    /// `.3` or the like, or empty.
    precision: &'a str,
}

impl<'a> Placeholder<'a> {
    /// Reads what stands between the braces. It takes `{:?}` for `{}`.
    fn parse(inside: &'a str) -> Option<Self> {
        let (name, precision) = inside.trim_end_matches('?').split_once(':').unwrap_or((inside, ""));
        if !precision.is_empty() {
            let _digits: u8 = precision.strip_prefix('.')?.parse().ok()?;
        }
        let name = if name.is_empty() { None } else { Some(syn::parse_str(name).ok()?) };
        Some(Self { name, precision })
    }
}
