//! Finds iterator chains, and rewrites each as one `for` over positions. `stream` makes the item at a position.
//!
//! A macro sees no types, so `x.iter().sum()` may as well call a user's own helpers of those names. Such a chain is
//! left as it is, and over an array it finds the methods of the library's `Iter`. Only a chain that must be std's is
//! rewritten: one that has a closure or a range, or that follows `for .. in` and does not end as a user's own may.

use super::closure::{apply, is_surely_function};
use super::state::Lowering;
use super::stream::library;
use super::syntax::{hidden_at, without_parentheses};
use crate::parse::refuse;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr as Syntax, ExprForLoop, ExprMethodCall, ExprRange, Result};

/// The methods that give another iterator, each with the number of its arguments.
const ADAPTERS: [(&str, usize); 10] = [
    ("map", 1),
    ("filter", 1),
    ("zip", 1),
    ("enumerate", 0),
    ("rev", 0),
    ("copied", 0),
    ("cloned", 0),
    ("skip", 1),
    ("take", 1),
    ("step_by", 1),
];

const METHODS: &str = "an iterator in a kernel has `map`, `filter`, `zip`, `enumerate`, `rev`, `copied`, `cloned`, \
                       `skip`, `take` and `step_by`, and ends in `sum`, `product`, `count`, `fold`, `any`, `all`, \
                       `find`, `position` or `for_each`: for anything else, write `fold` or a `for` loop";

pub struct Chain<'a> {
    pub source: Source<'a>,
    pub adapters: Vec<&'a ExprMethodCall>,
}

pub enum Source<'a> {
    Range(&'a ExprRange),
    /// The receiver of `iter`.
    Shared(&'a Syntax),
    /// The receiver of `iter_mut`.
    Mutable(&'a Syntax),
    /// The receiver of `into_iter`, or the argument of `zip`. Only its type tells whether it gives references.
    Given(&'a Syntax),
}

impl<'a> Chain<'a> {
    pub fn parse(expression: &'a Syntax) -> Option<Self> {
        let source = match without_parentheses(expression) {
            Syntax::Range(range) => Source::Range(range),
            Syntax::MethodCall(call) if is_adapter(call) => {
                let mut chain = Self::parse(&call.receiver)?;
                chain.adapters.push(call);
                return Some(chain);
            }
            Syntax::MethodCall(call) if call.args.is_empty() => match call.method.to_string().as_str() {
                "iter" => Source::Shared(&call.receiver),
                "iter_mut" => Source::Mutable(&call.receiver),
                "into_iter" => return Some(Self::over(&call.receiver)),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { source, adapters: Vec::new() })
    }

    /// The chain that `IntoIterator` makes of an expression.
    pub fn over(expression: &'a Syntax) -> Self {
        let source = match without_parentheses(expression) {
            Syntax::Reference(borrow) if borrow.mutability.is_some() => Source::Mutable(&borrow.expr),
            other => Source::Given(other),
        };
        Self::parse(expression).unwrap_or(Self { source, adapters: Vec::new() })
    }

    /// Whether it is a range with at most `.rev()` and then `.step_by(n)`, which the tree has a loop for.
    fn is_counted_loop(&self) -> bool {
        let names: Vec<_> = self.adapters.iter().map(|adapter| adapter.method.to_string()).collect();
        matches!(self.source, Source::Range(ExprRange { start: Some(_), end: Some(_), .. }))
            && matches!(names.join(" ").as_str(), "" | "rev" | "step_by" | "rev step_by")
    }

    /// Whether it has something that no helper can be given: a function or a range.
    fn must_be_std(&self) -> bool {
        let is_of_std =
            |argument| is_surely_function(argument) || Self::parse(argument).is_some_and(|c| c.must_be_std());
        matches!(self.source, Source::Range(_))
            || self.adapters.iter().any(|adapter| adapter.args.iter().any(is_of_std))
    }

    /// Whether a `for` over it stays a chain of calls, which are a user's own or those of the library's `Iter`.
    ///
    /// Release 0.1.0 let a `for` go over a call of a user's helper, unless that had the name of some other adapter.
    fn stays_in_loop(&self) -> bool {
        let has = |names: &[&str], adapter: &ExprMethodCall| names.iter().any(|name| adapter.method == name);
        let may_end_own = |last: &&ExprMethodCall| has(&["filter", "copied", "cloned", "skip", "take"], last);
        let has_pairs = self.adapters.iter().any(|adapter| has(&["zip", "enumerate"], adapter));
        matches!(self.source, Source::Shared(_))
            && self.adapters.last().is_some_and(may_end_own)
            && !has_pairs
            && !self.must_be_std()
    }
}

fn is_adapter(call: &ExprMethodCall) -> bool {
    ADAPTERS.iter().any(|(name, arguments)| call.method == name && call.args.len() == *arguments)
}

impl Lowering {
    /// Rewrites a `for` if it is over a chain.
    pub(super) fn loop_over_chain(&mut self, syntax: &ExprForLoop) -> Result<Option<TokenStream>> {
        let Some(chain) = Chain::parse(&syntax.expr).filter(|chain| !chain.is_counted_loop()) else { return Ok(None) };
        let ExprForLoop { attrs, label, pat, body, .. } = syntax;
        let stream = match chain.source {
            Source::Shared(sequence) if chain.stays_in_loop() => self.stream_of_calls(sequence, &chain.adapters),
            _ => self.stream(&chain)?,
        };
        let item = &stream.item;
        let round = quote!(let #pat = #item; let () = #body;);
        Ok(Some(stream.into_loop(quote!(#(#attrs)* #label), round, None)))
    }

    /// Rewrites a method call if it ends a chain that must be std's.
    pub(super) fn end_of_chain(&mut self, call: &ExprMethodCall) -> Result<Option<TokenStream>> {
        let has_function = call.args.iter().any(is_surely_function);
        let Some(chain) = Chain::parse(&call.receiver).filter(|chain| has_function || chain.must_be_std()) else {
            return Ok(None);
        };
        if is_adapter(call) {
            let message = "a kernel cannot keep an iterator: end it here with `sum`, `fold` or the like, or write it \
                           after `for .. in`";
            return refuse(&call.method, message);
        }
        let span = hidden_at(&call.method);
        let mut stream = self.stream(&chain)?;
        let item = stream.item.clone();
        let result = self.new_local(span);
        let option = quote_spanned!(span=> ::core::option::Option);
        let result_type = &call.turbofish;
        let arguments: Vec<_> = call.args.iter().collect();

        let (initial, round) = match (call.method.to_string().as_str(), &arguments[..]) {
            ("sum", []) => {
                let empty_sum = library("empty_sum", span);
                (quote_spanned!(span=> #empty_sum #result_type()), quote_spanned!(span=> #result += #item;))
            }
            ("product", []) => {
                let empty_product = library("empty_product", span);
                (quote_spanned!(span=> #empty_product #result_type()), quote_spanned!(span=> #result *= #item;))
            }
            ("count", []) => (quote!(0_usize), quote_spanned!(span=> #result += 1;)),
            ("fold", [initial, function]) => {
                let next = apply(function, &[&result, &item])?;
                (quote!(#initial), quote_spanned!(span=> #result = #next;))
            }
            ("any", [test]) => {
                let passes = apply(test, &[&item])?;
                (quote!(false), quote_spanned!(span=> if #passes { #result = true; break; }))
            }
            ("all", [test]) => {
                let passes = apply(test, &[&item])?;
                (quote!(true), quote_spanned!(span=> if !#passes { #result = false; break; }))
            }
            ("find", [test]) => {
                self.filter(&mut stream, test, span)?;
                (quote!(#option::None), quote_spanned!(span=> #result = #option::Some(#item); break;))
            }
            ("position", [test]) => {
                let passes = apply(test, &[&item])?;
                let number = self.number_of_item(&mut stream, span);
                (quote!(#option::None), quote_spanned!(span=> if #passes { #result = #option::Some(#number); break; }))
            }
            ("for_each", [function]) => {
                let effect = apply(function, &[&item])?;
                return Ok(Some(stream.into_loop(quote!(), quote_spanned!(span=> let () = #effect;), None)));
            }
            _ => return refuse(&call.method, METHODS),
        };
        stream.before_loop(quote_spanned!(span=> let mut #result = #initial;));
        Ok(Some(stream.into_loop(quote!(), round, Some(result))))
    }
}
