//! Rewrites `println!`, `assert!` and their kin as calls of helpers.

use super::refuse;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, LitStr, Result, Token};

const MOST_VALUES: usize = 8;

/// A format whose placeholders are `{}` or `{.N}`, and the value for each.
struct Message {
    text: String,
    values: Vec<TokenStream>,
}

impl Message {
    fn literal(text: &str) -> Self {
        Self { text: text.replace('{', "{{").replace('}', "}}"), values: Vec::new() }
    }

    /// From the arguments of `format!`.
    fn parse(arguments: &[Expr], default: &str) -> Result<Self> {
        let Some((format, arguments)) = arguments.split_first() else { return Ok(Self::literal(default)) };
        let (format, mut arguments): (LitStr, _) = (syn::parse2(format.to_token_stream())?, arguments.iter());
        let unsupported =
            || Error::new_spanned(&format, "a kernel formats with `{}`, `{name}` and `{:.3}`, one value each");
        let (source, mut message) = (format.value(), Self::literal(""));
        let mut rest = source.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            message.text += before;
            if let Some(after) = after.strip_prefix('{') {
                (message.text, rest) = (message.text + "{{", after);
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or_else(unsupported)?;
            let (name, style) = inside.trim_end_matches('?').split_once(':').unwrap_or((inside, ""));
            if !style.is_empty() && style.strip_prefix('.').is_none_or(|digits| digits.parse::<u8>().is_err()) {
                return Err(unsupported());
            }
            message.values.push(match name {
                "" => arguments.next().ok_or_else(unsupported)?.to_token_stream(),
                name => {
                    Ident::new(&syn::parse_str::<Ident>(name).map_err(|_| unsupported())?.to_string(), format.span())
                        .into_token_stream()
                }
            });
            (message.text, rest) = (format!("{}{{{style}}}", message.text), after);
        }
        message.text += rest;
        arguments.next().map_or(Ok(message), |unused| refuse(unused, "the format has no place for this value"))
    }

    fn passed_to(self, function: TokenStream, call: &syn::Macro) -> Result<TokenStream> {
        let (Self { text, values }, runtime) = (self, crate::runtime());
        if values.len() > MOST_VALUES {
            return refuse(&call.path, &format!("a kernel's message shows at most {MOST_VALUES} values"));
        }
        let shown = values.iter().map(|value| quote_spanned!(value.span()=> #runtime::show(#value)));
        Ok(quote!(#runtime::#function(const { #runtime::Text(#text) }, [#(#shown),*])))
    }
}

pub(super) fn expand(call: &syn::Macro) -> Result<Expr> {
    let name = call.path.get_ident().map(Ident::to_string).unwrap_or_default();
    let arguments = || call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).map(Vec::from_iter);
    let failure = |message: Message| message.passed_to(quote!(abandon), call);
    let span = proc_macro2::Span::mixed_site().located_at(call.span());
    syn::parse2(match name.as_str() {
        "println" => Message::parse(&arguments()?, "")?.passed_to(quote!(print), call)?,
        "panic" | "unreachable" => {
            let failure = failure(Message::parse(&arguments()?, &format!("reached `{name}!`"))?)?;
            quote_spanned!(span=> { #failure; loop {} })
        }
        "assert" => {
            let arguments = arguments()?;
            let Some((condition, rest)) = arguments.split_first() else { return refuse(call, "give a condition") };
            let failure =
                failure(Message::parse(rest, &format!("assertion failed: {}", condition.to_token_stream()))?)?;
            quote_spanned!(span=> if !(#condition) { #failure; })
        }
        "assert_eq" | "assert_ne" => {
            let arguments = arguments()?;
            let [first, second, rest @ ..] = &arguments[..] else { return refuse(call, "give two values") };
            let operator = if name == "assert_eq" { quote!(==) } else { quote!(!=) };
            let mut message = Message::parse(rest, &format!("assertion failed: {}", quote!(#first #operator #second)))?;
            message.text += " (left: {}, right: {})";
            message.values.extend([quote_spanned!(span=> left), quote_spanned!(span=> right)]);
            let failure = failure(message)?;
            quote_spanned!(span=> { let (left, right) = (#first, #second); if !(left #operator right) { #failure; } })
        }
        _ => {
            let message = "the macros in a kernel are `println!`, `assert!`, `assert_eq!`, `assert_ne!`, `panic!` and `unreachable!`";
            return refuse(&call.path, message);
        }
    })
}
