//! The items of an iterator chain, as statements that make the item at a position.
//!
//! An adapter either changes the position before the statements so far, as `rev` does, or the item after them, as `map`
//! does. So `a.iter().map(f).rev()` comes to:
//!
//! ```text
//! for k in 0..count {
//!     let position = count - 1 - k;
//!     let element = &a[position];
//!     let item = f(element);
//! ```

use super::chain::{Chain, Source};
use super::closure::apply;
use super::lengths::{AT_MOST, LEN_OF_SEQUENCE, MEASURE};
use super::state::Lowering;
use super::syntax::{hidden_at, without_parentheses};
use crate::names::{relocate, runtime};
use crate::parse::refuse;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr as Syntax, ExprMethodCall, ExprRange, Ident, RangeLimits, Result};

pub struct Stream {
    /// What is computed once, in the order in which Rust does.
    setup: Vec<Setup>,
    /// The variable with the number of positions.
    count: Ident,
    /// Expressions that the count does not exceed. They serve only to unroll the loop.
    bounds: Vec<TokenStream>,
    /// The statements read this variable.
    position: Ident,
    statements: TokenStream,
    /// The statements define this variable.
    pub item: Ident,
    /// Whether the statements call a function of the user's, so that it matters at which positions they run.
    has_function: bool,
    /// Whether some positions may have no item.
    is_filtered: bool,
    /// Whether to go through the positions backwards does all that `rev` does.
    is_reversible: bool,
}

enum Setup {
    /// An array or a slice. A `match` binds it, and so keeps alive any temporary that it borrows.
    Sequence {
        name: Ident,
        value: TokenStream,
    },
    Statement(TokenStream),
}

/// The path of one of the library's helpers for chains.
pub fn library(helper: &str, span: Span) -> TokenStream {
    let runtime = relocate(runtime(), span);
    let helper = Ident::new(helper, span);
    quote_spanned!(span=> #runtime::chain::#helper)
}

impl Stream {
    pub fn before_loop(&mut self, statement: TokenStream) {
        self.setup.push(Setup::Statement(statement));
    }

    /// The expression that runs `round` for each item, and then gives `result`. `prefix` goes before the `for`.
    pub fn into_loop(self, prefix: TokenStream, round: TokenStream, result: Option<Ident>) -> TokenStream {
        let Self { setup, count, bounds, position, statements, .. } = self;
        let span = position.span();
        let at_most = Ident::new(AT_MOST, span);
        let begins_with_match = matches!(setup.first(), Some(Setup::Sequence { .. }));
        let mut code = quote_spanned! {span=>
            #[#at_most(#(#bounds),*)]
            #prefix for #position in 0..#count { #statements #round };
            #result
        };
        for step in setup.into_iter().rev() {
            code = match step {
                Setup::Sequence { name, value } => quote_spanned!(span=> match #value { #name => { #code } }),
                Setup::Statement(statement) => quote!(#statement #code),
            };
        }
        // A block would end the life of a temporary that the result may borrow.
        if begins_with_match { code } else { quote_spanned!(span=> { #code }) }
    }
}

impl Lowering {
    pub(super) fn stream(&mut self, chain: &Chain<'_>) -> Result<Stream> {
        let mut stream = match chain.source {
            Source::Range(range) => self.range_stream(range)?,
            Source::Shared(sequence) => {
                let span = hidden_at(sequence);
                let value = quote_spanned!(span=> (#sequence).iter_of_array_or_slice());
                self.sequence_stream(value, span, |name, position| quote_spanned!(span=> &#name[#position]))
            }
            Source::Mutable(sequence) => {
                let span = hidden_at(sequence);
                let value = quote_spanned!(span=> (#sequence).iter_mut_of_array_or_slice());
                self.sequence_stream(value, span, |name, position| quote_spanned!(span=> &mut #name[#position]))
            }
            Source::Given(sequence) => {
                let span = hidden_at(sequence);
                let item_at = library("item_at", span);
                let value = quote_spanned!(span=> (#sequence));
                self.sequence_stream(value, span, |name, position| quote_spanned!(span=> #item_at(&#name, #position)))
            }
        };
        for adapter in &chain.adapters {
            self.adapt(&mut stream, adapter)?;
        }
        Ok(stream)
    }

    /// The items of what `sequence.iter()` and the adapters return when they are called: the library's `Iter`, or the
    /// array of a user's own helper.
    pub(super) fn stream_of_calls(&mut self, sequence: &Syntax, adapters: &[&ExprMethodCall]) -> Stream {
        let span = hidden_at(sequence);
        let mut setup = Vec::new();
        let mut receiver = quote!(#sequence);
        // Only a place can tell its length.
        if matches!(without_parentheses(sequence), Syntax::Call(_) | Syntax::MethodCall(_) | Syntax::Array(_)) {
            let name = self.new_local(span);
            let value = std::mem::replace(&mut receiver, quote!(#name));
            setup.push(Setup::Sequence { name, value: quote_spanned!(span=> (#value)) });
        }
        let measure = Ident::new(MEASURE, span);
        let mut bounds = vec![quote_spanned!(span=> (#receiver).#measure())];
        setup.push(Setup::Statement(quote!(#(#bounds;)*)));

        let mut calls = quote_spanned!(span=> (#receiver).iter());
        for ExprMethodCall { method, turbofish, args, .. } in adapters {
            calls = quote_spanned!(span=> #calls.#method #turbofish(#args));
            if method == "take" {
                bounds.extend(args.first().map(|wanted| quote!(#wanted)));
            }
        }
        let is_copied = adapters.iter().any(|adapter| adapter.method == "copied" || adapter.method == "cloned");
        let item = Ident::new(if is_copied { "copied_item_of_chain" } else { "item_of_chain" }, span);
        let mut stream =
            self.sequence_stream(calls, span, |name, position| quote_spanned!(span=> #name.#item(#position)));
        stream.setup.splice(..0, setup);
        stream.bounds.extend(bounds);
        stream
    }

    fn empty_stream(&mut self, span: Span) -> Stream {
        let position = self.new_local(span);
        Stream {
            setup: Vec::new(),
            count: position.clone(),
            bounds: Vec::new(),
            item: position.clone(),
            position,
            statements: TokenStream::new(),
            has_function: false,
            is_filtered: false,
            is_reversible: true,
        }
    }

    fn sequence_stream(
        &mut self,
        value: TokenStream,
        span: Span,
        item_at: impl FnOnce(&Ident, &Ident) -> TokenStream,
    ) -> Stream {
        let mut stream = self.empty_stream(span);
        let name = self.new_local(span);
        let item = item_at(&name, &stream.position);
        let len = Ident::new(LEN_OF_SEQUENCE, span);
        let length = quote_spanned!(span=> #name.#len());
        stream.setup.push(Setup::Sequence { name, value });
        stream.bounds.push(length.clone());
        stream.count = self.compute_once(&mut stream, length, span);
        self.replace_item(&mut stream, item, span);
        stream
    }

    fn range_stream(&mut self, range: &ExprRange) -> Result<Stream> {
        let span = hidden_at(range);
        let Some(start) = &range.start else { return refuse(range, "give this range a start, as in `0..n`") };
        let mut stream = self.empty_stream(span);
        let start = self.compute_once(&mut stream, quote!(#start), span);
        let count = if let Some(end) = &range.end {
            let end = self.compute_once(&mut stream, quote!(#end), span);
            let (count, bound) = match range.limits {
                RangeLimits::HalfOpen(_) => (library("count_between", span), quote!(#end - #start)),
                RangeLimits::Closed(_) => (library("count_through", span), quote!(#end - #start + 1)),
            };
            stream.bounds.push(bound);
            quote_spanned!(span=> #count(#start, #end))
        } else {
            stream.is_reversible = false;
            quote!(::core::primitive::usize::MAX)
        };
        stream.count = self.compute_once(&mut stream, count, span);
        let count_on = library("count_on", span);
        let position = stream.position.clone();
        self.replace_item(&mut stream, quote_spanned!(span=> #count_on(#start, #position)), span);
        Ok(stream)
    }

    fn adapt(&mut self, stream: &mut Stream, adapter: &ExprMethodCall) -> Result<()> {
        let span = hidden_at(&adapter.method);
        let item = stream.item.clone();
        let count = stream.count.clone();
        match (adapter.method.to_string().as_str(), adapter.args.first()) {
            ("map", Some(function)) => {
                self.replace_item(stream, apply(function, &[&item])?, span);
                stream.has_function = true;
            }
            ("filter", Some(test)) => self.filter(stream, test, span)?,
            ("zip", Some(other)) => self.zip(stream, other, span)?,
            ("take", Some(wanted)) => {
                let wanted = self.compute_once(stream, quote!(#wanted), span);
                self.take(stream, &wanted, span);
            }
            ("enumerate", None) => {
                let number = self.number_of_item(stream, span);
                self.replace_item(stream, quote_spanned!(span=> (#number, #item)), span);
            }
            ("copied" | "cloned", None) => self.replace_item(stream, quote_spanned!(span=> *#item), span),
            ("rev", None) if stream.is_reversible => {
                self.replace_position(stream, span, |new| quote_spanned!(span=> #count - 1 - #new));
            }
            ("rev", None) => {
                let message =
                    "a kernel cannot reverse this: write `rev` before `map` and `filter`, and give a range an end";
                return refuse(&adapter.method, message);
            }
            // Rust would call the function for the items that are passed over.
            ("skip" | "step_by", _) if stream.has_function => {
                return refuse(&adapter.method, "in a kernel, write `skip` and `step_by` before `map` and `filter`");
            }
            ("skip", Some(skipped)) => {
                let skipped = self.compute_once(stream, quote!(#skipped), span);
                let count_between = library("count_between", span);
                stream.count = self.compute_once(stream, quote_spanned!(span=> #count_between(#skipped, #count)), span);
                self.replace_position(stream, span, |new| quote_spanned!(span=> #new + #skipped));
            }
            ("step_by", Some(step)) => {
                let step = self.compute_once(stream, quote!(#step), span);
                let count_steps = library("count_steps", span);
                stream.count = self.compute_once(stream, quote_spanned!(span=> #count_steps(#count, #step)), span);
                self.replace_position(stream, span, |new| quote_spanned!(span=> #new * #step));
            }
            _ => unreachable!("a chain has no other adapters"),
        }
        Ok(())
    }

    pub(super) fn filter(&mut self, stream: &mut Stream, test: &Syntax, span: Span) -> Result<()> {
        let item = &stream.item;
        let borrowed = self.new_local(span);
        let passes = apply(test, &[&borrowed])?;
        stream.statements.extend(quote_spanned!(span=> let #borrowed = &#item; if !#passes { continue; }));
        stream.has_function = true;
        stream.is_filtered = true;
        Ok(())
    }

    fn take(&mut self, stream: &mut Stream, wanted: &Ident, span: Span) {
        if stream.is_filtered {
            // This comes first, so that no item is made after the last that is wanted.
            let taken = self.new_counter(stream, span);
            let statements = &stream.statements;
            stream.statements = quote_spanned!(span=> if #taken == #wanted { break; } #statements #taken += 1;);
        } else {
            let count = stream.count.clone();
            let fewer = library("fewer", span);
            stream.count = self.compute_once(stream, quote_spanned!(span=> #fewer(#count, #wanted)), span);
            stream.bounds.push(quote!(#wanted));
        }
        // From the back, Rust would call the function for the items that are left out.
        stream.is_reversible &= !stream.has_function;
    }

    fn zip(&mut self, stream: &mut Stream, argument: &Syntax, span: Span) -> Result<()> {
        let other = self.stream(&Chain::over(argument))?;
        if other.is_filtered {
            return refuse(argument, "in a kernel, the argument of `zip` has no `filter`: swap the two sides");
        }
        stream.setup.extend(other.setup);
        stream.has_function |= other.has_function;
        stream.is_reversible &= other.is_reversible;

        let Stream { count, position, statements, item: second, .. } = other;
        let number = self.number_of_item(stream, span);
        if stream.is_filtered {
            stream.statements.extend(quote_spanned!(span=> if #number == #count { break; }));
        } else {
            self.take(stream, &count, span);
            stream.bounds.extend(other.bounds);
        }
        stream.statements.extend(quote_spanned!(span=> let #position = #number; #statements));
        let first = stream.item.clone();
        self.replace_item(stream, quote_spanned!(span=> (#first, #second)), span);
        Ok(())
    }

    /// A variable with the number of items that came before the present one.
    pub(super) fn number_of_item(&mut self, stream: &mut Stream, span: Span) -> Ident {
        if !stream.is_filtered {
            return stream.position.clone();
        }
        let seen = self.new_counter(stream, span);
        let number = self.new_local(span);
        stream.statements.extend(quote_spanned!(span=> let #number = #seen; #seen += 1;));
        stream.is_reversible = false;
        number
    }

    fn new_counter(&mut self, stream: &mut Stream, span: Span) -> Ident {
        let counter = self.new_local(span);
        stream.before_loop(quote_spanned!(span=> let mut #counter = 0_usize;));
        counter
    }

    fn compute_once(&mut self, stream: &mut Stream, value: TokenStream, span: Span) -> Ident {
        let name = self.new_local(span);
        stream.before_loop(quote_spanned!(span=> let #name = #value;));
        name
    }

    fn replace_item(&mut self, stream: &mut Stream, value: TokenStream, span: Span) {
        let item = self.new_local(span);
        stream.statements.extend(quote_spanned!(span=> let #item = #value;));
        stream.item = item;
    }

    /// `old_position` gives the position that the statements so far are to read, from the new one.
    fn replace_position(&mut self, stream: &mut Stream, span: Span, old_position: impl FnOnce(&Ident) -> TokenStream) {
        let new = self.new_local(span);
        let value = old_position(&new);
        let Stream { position, statements, .. } = &*stream;
        stream.statements = quote_spanned!(span=> let #position: usize = #value; #statements);
        stream.position = new;
    }
}
