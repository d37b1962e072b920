//! Prints the body that the CPU runs. It also ties every slot to its type, so both sides share one inference.

use crate::ir::{Block, Expr, Fact, Function, Header, Kind, Label, Operator, Pattern, Slot, Statement};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::{Ident, Lifetime};

pub fn slot_name(slot: Slot) -> Ident {
    format_ident!("slot{}", slot, span = Span::mixed_site())
}

fn label_name(label: Label) -> Lifetime {
    Lifetime::new(&format!("'label{label}"), Span::mixed_site())
}

/// Label 0 is the whole body.
pub fn body(function: &Function) -> TokenStream {
    let (label, block) = (label_name(0), Printer(function).block(&function.body));
    quote!(#label: #block)
}

/// Makes errors in generated tokens point at the user's.
fn located(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

struct Printer<'a>(&'a Function);

impl Printer<'_> {
    fn block(&self, block: &Block) -> TokenStream {
        let statements = block.statements.iter().map(|statement| match statement {
            Statement::Let { pattern, annotation, value } => {
                let (value, annotation) = (self.matched(value, pattern.destructures()), annotation.iter());
                let pattern = self.pattern(pattern);
                quote!(let #pattern #(: #annotation)* = #value;)
            }
            Statement::Declare { pattern, annotation, .. } => {
                let (pattern, annotation) = (self.pattern(pattern), annotation.iter());
                quote!(let #pattern #(: #annotation)*;)
            }
            Statement::Expr(expression) => {
                let expression = self.expression(expression);
                quote!(#expression;)
            }
        });
        let tail = self.optional(block.tail.as_deref());
        quote!({ #(#statements)* #tail })
    }

    fn optional(&self, expression: Option<&Expr>) -> Option<TokenStream> {
        expression.map(|expression| self.expression(expression))
    }

    fn each(&self, expressions: &[Expr]) -> Vec<TokenStream> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    /// Passes a value through a function of the runtime, for that function's bounds.
    fn through(&self, function: &str, value: &Expr) -> TokenStream {
        let span = Span::mixed_site().located_at(value.span);
        let (runtime, function) = (located(crate::runtime(), span), Ident::new(function, span));
        let value = self.expression(value);
        quote_spanned!(span=> #runtime::#function(#value))
    }

    fn matched(&self, value: &Expr, destructured: bool) -> TokenStream {
        if destructured { self.through("by_value", value) } else { self.expression(value) }
    }

    fn constant(&self, slot: Slot) -> Option<&TokenStream> {
        match &self.0.facts[slot] {
            Fact::Constant(tokens) => Some(tokens),
            Fact::Type | Fact::Callee => None,
        }
    }

    fn expression(&self, expression: &Expr) -> TokenStream {
        let span = Span::mixed_site().located_at(expression.span);
        let runtime = located(crate::runtime(), span);
        let tie = |method: &str, slot: &Slot, value: TokenStream| {
            let (slot, method) = (format_ident!("{}", slot_name(*slot), span = span), Ident::new(method, span));
            quote_spanned!(span=> #runtime::#method(#slot, #value))
        };
        let apply = |operator: &Operator, callee: &Slot, unary: bool| {
            let name = Ident::new(operator.name, span);
            let symbol = located(operator.symbol.parse().expect("operators are tokens"), span);
            let (native, twin) = match unary {
                true => (
                    quote_spanned!(span=> #symbol left),
                    quote_spanned!(span=> #runtime::Unary::<#runtime::op::#name>::apply(left)),
                ),
                false => (
                    quote_spanned!(span=> left #symbol right),
                    quote_spanned!(span=> #runtime::Binary::<#runtime::op::#name, _>::apply(left, right)),
                ),
            };
            // The branch that is never taken keeps rustc's own inference for literals.
            let twin = tie("call", callee, twin);
            quote_spanned!(span=> if false { #native } else { #twin })
        };
        match &expression.kind {
            Kind::Constant(slot) => tie("value", slot, self.constant(*slot).cloned().unwrap_or_default()),
            Kind::Local(local) => {
                let mut name = self.0.locals[*local].clone();
                name.set_span(name.span().located_at(span));
                quote!(#name)
            }
            Kind::Field(base, member) => {
                let base = self.expression(base);
                quote_spanned!(span=> #base.#member)
            }
            Kind::Index(base, index) => {
                let (base, index) = (self.expression(base), self.expression(index));
                quote_spanned!(span=> #base[#runtime::At(#index)])
            }
            Kind::Deref(reference) => {
                let reference = self.expression(reference);
                quote_spanned!(span=> (*#reference))
            }
            Kind::Borrow { mutable, place } => {
                let (place, mutable) = (self.expression(place), mutable.then(|| quote_spanned!(span=> mut)));
                quote_spanned!(span=> (&#mutable #place))
            }
            Kind::Operator { operator, operands, callee } => {
                let names = ["left", "right"].map(|name| Ident::new(name, span));
                let (names, result) = (&names[..operands.len()], apply(operator, callee, operands.len() == 1));
                let operands = self.each(operands);
                quote_spanned!(span=> (match (#(#operands,)*) { (#(#names,)*) => #result }))
            }
            Kind::Compare(operator, left, right) => {
                let (left, right) = (self.through("comparable", left), self.through("comparable", right));
                quote_spanned!(span=> (#left #operator #right))
            }
            Kind::Logic(operator, left, right) => {
                let (left, right) = (self.expression(left), self.expression(right));
                quote_spanned!(span=> (#left #operator #right))
            }
            Kind::Assign { place, value } => {
                let (place, value) = (self.expression(place), self.expression(value));
                quote_spanned!(span=> (#place = #value))
            }
            Kind::Update { operator, place, value, callee } => {
                let (place, value, result) =
                    (self.expression(place), self.expression(value), apply(operator, callee, false));
                quote_spanned!(span=> (match (#value, &mut #place) { (right, place) => { let left = *place; *place = #result; } }))
            }
            Kind::Cast { value, to, slot } => {
                let value = self.expression(value);
                tie("value", slot, quote_spanned!(span=> #value as #to))
            }
            Kind::Call { function, method, arguments, callee } => {
                let arguments = self.each(arguments);
                let call = match arguments.split_first() {
                    Some((receiver, rest)) if *method => quote_spanned!(span=> #receiver.#function(#(#rest),*)),
                    _ => quote_spanned!(span=> #function(#(#arguments),*)),
                };
                tie("call", callee, call)
            }
            Kind::Record { path, fields, rest, slot } => {
                let members = fields.iter().map(|(member, _)| member);
                let values = fields.iter().map(|(_, value)| self.expression(value));
                let rest = self.optional(rest.as_deref()).into_iter();
                let record = match path {
                    Some(path) => quote_spanned!(span=> #path { #(#members: #values,)* #(..#rest)* }),
                    None => quote_spanned!(span=> (#(#values,)*)),
                };
                tie("value", slot, record)
            }
            Kind::Array(values, slot) => {
                let values = self.each(values);
                tie("value", slot, quote_spanned!(span=> [#(#values),*]))
            }
            Kind::Repeat { value, length, slot } => {
                let value = self.expression(value);
                tie("value", slot, quote_spanned!(span=> [#value; #length]))
            }
            Kind::Typed(value, slot) => tie("operand", slot, self.expression(value)),
            _ => {
                let control = self.control(&expression.kind, span);
                quote_spanned!(span=> (#control))
            }
        }
    }

    fn control(&self, kind: &Kind, span: Span) -> TokenStream {
        match kind {
            Kind::Block { label, is_unsafe, block } => {
                let (label, block) = (label.map(label_name).into_iter(), self.block(block));
                let keyword = is_unsafe.then(|| quote_spanned!(span=> unsafe));
                quote!(#(#label:)* #keyword #block)
            }
            Kind::If { condition, then, otherwise } => {
                let (condition, then) = (self.expression(condition), self.block(then));
                let otherwise = self.optional(otherwise.as_deref()).into_iter();
                quote_spanned!(span=> if #condition #then #(else { #otherwise })*)
            }
            Kind::Match { value, arms } => {
                let value = self.matched(value, arms.iter().any(|arm| arm.pattern.destructures()));
                let arms = arms.iter().map(|arm| {
                    let (pattern, body) = (self.pattern(&arm.pattern), self.expression(&arm.body));
                    let guard = self.optional(arm.guard.as_ref()).into_iter();
                    quote!(#pattern #(if #guard)* => #body,)
                });
                quote_spanned!(span=> match #value { #(#arms)* })
            }
            Kind::Loop { label, header, body } => {
                let (label, header, body) = (label_name(*label), self.header(header, span), self.block(body));
                quote!(#label: #header #body)
            }
            Kind::Break(label, value) => {
                let (label, value) = (label_name(*label), self.optional(value.as_deref()));
                quote_spanned!(span=> break #label #value)
            }
            Kind::Continue(label) => {
                let label = label_name(*label);
                quote_spanned!(span=> continue #label)
            }
            Kind::Return(value) => {
                let (label, value) = (label_name(0), self.optional(value.as_deref()));
                quote_spanned!(span=> break #label #value)
            }
            _ => unreachable!("`expression` prints every other kind"),
        }
    }

    fn header(&self, header: &Header, span: Span) -> TokenStream {
        match header {
            Header::Forever => quote_spanned!(span=> loop),
            Header::While(condition) => {
                let condition = self.expression(condition);
                quote_spanned!(span=> while #condition)
            }
            Header::Items(pattern, items) => {
                let (pattern, items) = (self.pattern(pattern), self.through("items", items));
                quote_spanned!(span=> for #pattern in #items)
            }
            Header::Range(pattern, range) => {
                let (pattern, start, end) =
                    (self.pattern(pattern), self.expression(&range.start), self.expression(&range.end));
                let limits = if range.inclusive { quote!(..=) } else { quote!(..) };
                let reversed = range.reversed.then(|| quote!(.rev()));
                let step = range.step.iter().map(|step| self.through("step", step));
                quote_spanned!(span=> for #pattern in (#start #limits #end) #reversed #(.step_by(#step))*)
            }
        }
    }

    fn pattern(&self, pattern: &Pattern) -> TokenStream {
        let each = |parts: &[Pattern]| parts.iter().map(|part| self.pattern(part)).collect::<Vec<_>>();
        match pattern {
            Pattern::Wild => quote!(_),
            Pattern::Bind { local, mutable } => {
                let (name, mutable) = (&self.0.locals[*local], mutable.then(|| quote!(mut)));
                // `@` makes rustc refuse a name that is really a const.
                quote!(#mutable #name @ _)
            }
            Pattern::Constant(slot) => self.constant(*slot).cloned().unwrap_or_default(),
            Pattern::Range { start, end, inclusive } => {
                let [start, end] = [start, end].map(|bound| bound.and_then(|slot| self.constant(slot)));
                if *inclusive { quote!((#start..=#end)) } else { quote!((#start..#end)) }
            }
            Pattern::Or(cases) => {
                let cases = each(cases);
                quote!((#(#cases)|*))
            }
            Pattern::Array(parts) => {
                let parts = each(parts);
                quote!([#(#parts),*])
            }
            Pattern::Record { path, fields } => {
                let members = fields.iter().map(|(member, _)| member);
                let parts = fields.iter().map(|(_, part)| self.pattern(part));
                match path {
                    Some(path) => quote!(#path { #(#members: #parts,)* .. }),
                    None => quote!((#(#parts,)*)),
                }
            }
        }
    }
}
