//! How many rounds a loop has at most, as far as constants tell.
//!
//! A macro does not know the value of a const. So an estimate is code: a constant expression of the library's type
//! `Estimate`. It only decides whether a loop is unrolled, so a wrong one does no harm.

use super::state::Lowering;
use super::syntax::without_parentheses;
use crate::names::runtime;
use crate::parse::{find_attribute, refuse};
use crate::tree::{Local, Unroll};
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, BinOp, Expr as Syntax, ExprRange, Lit, Meta, RangeLimits, Result, UnOp};

/// Longer ones are given up, since a chain of `let`s can double their length with each.
const MOST_ESTIMATE_CHARACTERS: usize = 4000;

fn exactly(value: TokenStream) -> TokenStream {
    let runtime = runtime();
    quote!(#runtime::Estimate::exactly(#value))
}

/// Whether an estimate has one of the user's literals, to which `estimate` gives the suffix `i128`.
fn has_integer_literal(estimate: TokenStream) -> bool {
    estimate.into_iter().any(|token| match token {
        TokenTree::Literal(literal) => literal.to_string().ends_with("i128"),
        TokenTree::Group(group) => has_integer_literal(group.stream()),
        TokenTree::Ident(_) | TokenTree::Punct(_) => false,
    })
}

impl Lowering {
    /// The values of an integer expression, if it is made of constants and of locals that have estimates.
    pub(super) fn estimate(&self, expression: &Syntax) -> Option<TokenStream> {
        let estimate = match without_parentheses(expression) {
            Syntax::Lit(literal) => {
                let Lit::Int(integer) = &literal.lit else { return None };
                let value: i128 = integer.base10_parse().ok()?;
                exactly(quote!(#value))
            }
            // It may be a struct, of which a user's operator makes a number.
            constant if self.is_const(constant) => {
                let runtime = runtime();
                quote!(#runtime::estimate_of(#constant))
            }
            Syntax::Path(path) => self.estimate_of(&self.find_local(&path.path)?)?,
            Syntax::MethodCall(call) => self.estimate_length(call)?,
            Syntax::Cast(syn::ExprCast { expr, .. }) if self.is_const(expr) => exactly(quote!((#expr) as i128)),
            Syntax::Cast(cast) => self.estimate(&cast.expr)?,
            Syntax::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                let zero = exactly(quote!(0));
                let magnitude = self.estimate(&unary.expr)?;
                quote!(#zero.minus(#magnitude))
            }
            Syntax::Binary(binary) => {
                let method = match binary.op {
                    BinOp::Add(_) => quote!(plus),
                    BinOp::Sub(_) => quote!(minus),
                    BinOp::Mul(_) => quote!(times),
                    BinOp::Div(_) => quote!(over),
                    _ => return None,
                };
                let left = self.estimate(&binary.left)?;
                let right = self.estimate(&binary.right)?;
                quote!(#left.#method(#right))
            }
            _ => return None,
        };
        (estimate.to_string().len() <= MOST_ESTIMATE_CHARACTERS).then_some(estimate)
    }

    /// Whether the expression is a const, a field of one, or a `const` block.
    fn is_const(&self, expression: &Syntax) -> bool {
        match without_parentheses(expression) {
            Syntax::Const(_) => true,
            Syntax::Path(path) => self.find_local(&path.path).is_none(),
            Syntax::Field(field) => self.is_const(&field.base),
            _ => false,
        }
    }

    /// The values that the counter of a loop over this range takes.
    pub(super) fn estimate_counter(&self, range: &ExprRange) -> Option<TokenStream> {
        let first = self.estimate(range.start.as_ref()?)?;
        let end = self.estimate(range.end.as_ref()?)?;
        let one = exactly(quote!(1));
        Some(match range.limits {
            RangeLimits::Closed(_) => quote!(#first.up_to(#end)),
            RangeLimits::HalfOpen(_) => quote!(#first.up_to(#end.minus(#one))),
        })
    }

    /// The counter of a `while` that compares one with a constant, and the values that it presumably takes.
    pub(super) fn estimate_while(&self, condition: &Syntax) -> Option<(Local, TokenStream)> {
        let Syntax::Binary(comparison) = without_parentheses(condition) else { return None };
        let Syntax::Path(path) = without_parentheses(&comparison.left) else { return None };
        let counter = self.find_local(&path.path)?;
        let first = self.first_estimate_of(&counter)?;
        let last = self.estimate(&comparison.right)?;
        // Only a literal shows that these are integers.
        if !has_integer_literal(quote!(#first #last)) {
            return None;
        }
        let values = match comparison.op {
            BinOp::Lt(_) | BinOp::Le(_) => quote!(#first.up_to(#last)),
            BinOp::Gt(_) | BinOp::Ge(_) => quote!(#last.up_to(#first)),
            _ => return None,
        };
        Some((counter, values))
    }

    /// A constant expression for the most rounds of a loop whose counter has these values.
    pub(super) fn most_rounds(&self, counter: &TokenStream, step: Option<&Syntax>) -> Option<TokenStream> {
        let step = match step {
            Some(step) => self.estimate(step)?,
            None => exactly(quote!(1)),
        };
        Some(quote!(#counter.rounds(#step)))
    }
}

/// Reads `#[unroll]` or `#[unroll(n)]`, if a loop has one.
pub fn requested_unrolling(attributes: &[Attribute]) -> Result<Option<Unroll>> {
    let Some(attribute) = find_attribute(attributes, "unroll") else { return Ok(None) };
    if let Meta::Path(_) = attribute.meta {
        return Ok(Some(Unroll::Fully));
    }
    let advice = "write `#[unroll]`, or `#[unroll(n)]` with a number or a const from 1 to 1024";
    if let Ok(number) = attribute.parse_args::<syn::LitInt>()
        && !number.base10_parse().is_ok_and(|copies: u32| (1..=1024).contains(&copies))
    {
        return refuse(&number, advice);
    }
    match attribute.parse_args::<Syntax>() {
        Ok(copies) => Ok(Some(Unroll::By(quote!(#copies)))),
        Err(_) => refuse(attribute, advice),
    }
}
