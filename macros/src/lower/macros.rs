//! Rewrites `println!`, `assert!` and their kin as calls of the library's helpers, and lowers those.

use super::format::Message;
use super::state::Lowering;
use super::syntax::hidden_at;
use crate::names::runtime;
use crate::parse::refuse;
use crate::tree::Expr;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Ident, Macro, Result, Token};

/// A `Record` in cuda/language.cuh has room for this many.
const MOST_VALUES: usize = 8;

impl Lowering {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Result<Expr> {
        let name = call.path.get_ident().map(Ident::to_string).unwrap_or_default();
        let rewritten = match name.as_str() {
            "println" => print(call)?,
            "panic" | "unreachable" => panic(call, &name)?,
            "assert" => assertion(call)?,
            "assert_eq" => comparison(call, quote!(==))?,
            "assert_ne" => comparison(call, quote!(!=))?,
            _ => {
                let message = "the macros in a kernel are `println!`, `assert!`, `assert_eq!`, `assert_ne!`, `panic!` \
                               and `unreachable!`";
                return refuse(&call.path, message);
            }
        };
        self.expression(&syn::parse2(rewritten)?)
    }
}

fn print(call: &Macro) -> Result<TokenStream> {
    let message = Message::parse(&arguments(call)?, "")?;
    send(call, quote!(print), message)
}

fn panic(call: &Macro, name: &str) -> Result<TokenStream> {
    let message = Message::parse(&arguments(call)?, &format!("reached `{name}!`"))?;
    let fault = fault(call, message)?;
    // The loop is never reached. It lets the block stand for a value of any type.
    Ok(quote_spanned!(hidden_at(call)=> { #fault; loop {} }))
}

fn assertion(call: &Macro) -> Result<TokenStream> {
    let arguments = arguments(call)?;
    let [condition, format @ ..] = &arguments[..] else { return refuse(call, "give a condition") };
    let message = Message::parse(format, &format!("assertion failed: {}", condition.to_token_stream()))?;
    let fault = fault(call, message)?;
    Ok(quote_spanned!(hidden_at(call)=> if !(#condition) { #fault; }))
}

fn comparison(call: &Macro, operator: TokenStream) -> Result<TokenStream> {
    let arguments = arguments(call)?;
    let [first, second, format @ ..] = &arguments[..] else { return refuse(call, "give two values") };
    let span = hidden_at(call);
    let mut message = Message::parse(format, &format!("assertion failed: {}", quote!(#first #operator #second)))?;
    message.format += " (left: {}, right: {})";
    message.values.extend([quote_spanned!(span=> left), quote_spanned!(span=> right)]);
    let fault = fault(call, message)?;
    Ok(quote_spanned!(span=> {
        let (left, right) = (#first, #second);
        if !(left #operator right) { #fault; }
    }))
}

fn fault(call: &Macro, message: Message) -> Result<TokenStream> {
    send(call, quote!(abandon), message)
}

/// The call that passes a message to one of the library's helpers.
fn send(call: &Macro, helper: TokenStream, message: Message) -> Result<TokenStream> {
    let Message { format, values } = message;
    if values.len() > MOST_VALUES {
        return refuse(&call.path, &format!("a kernel's message shows at most {MOST_VALUES} values"));
    }
    let runtime = runtime();
    let shown = values.iter().map(|value| quote_spanned!(value.span()=> #runtime::show(#value)));
    Ok(quote!(#runtime::#helper(const { #runtime::Text(#format) }, [#(#shown),*])))
}

fn arguments(call: &Macro) -> Result<Vec<syn::Expr>> {
    let arguments = call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?;
    Ok(arguments.into_iter().collect())
}
