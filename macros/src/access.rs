//! Finds which fields of each parameter a function reads and writes.
//!
//! Syntax cannot tell whether a callee changes its argument, so the result is a chain of calls on
//! `corpuscle`'s `Access` that asks the callees. The optimiser folds it to a constant.

use crate::emit_rust::slot_name;
use crate::ir::{Block, Expr, Function, Header, Kind, LocalId, Slot, Statement, member_key};
use crate::runtime;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Member, Type};

#[derive(Clone, Copy)]
enum Usage {
    Read,
    Write,
    /// An assignment that every call reaches.
    Overwrite,
    Pass {
        callee: Slot,
        position: usize,
        certain: bool,
    },
}

struct Analysis<'a> {
    parameter: LocalId,
    pointee: &'a Type,
    may_have_returned: bool,
    steps: Vec<TokenStream>,
}

/// The chain for one parameter, whose type is `pointee` or a reference to it.
pub fn steps(function: &Function, parameter: LocalId, pointee: &Type) -> TokenStream {
    let mut analysis = Analysis { parameter, pointee, may_have_returned: false, steps: Vec::new() };
    analysis.block(&function.body, true);
    let mut seen = std::collections::HashSet::new();
    analysis.steps.into_iter().filter(|step| seen.insert(step.to_string())).collect()
}

impl Analysis<'_> {
    fn block(&mut self, block: &Block, outermost: bool) {
        for statement in &block.statements {
            match statement {
                Statement::Let { value, .. } => self.visit(value, outermost),
                Statement::Expr(expression) => self.visit(expression, outermost),
                Statement::Declare { .. } => {}
            }
        }
        block.tail.iter().for_each(|tail| self.visit(tail, outermost));
    }

    fn nested<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) {
        expressions.into_iter().for_each(|expression| self.visit(expression, false));
    }

    fn visit(&mut self, expression: &Expr, outermost: bool) {
        match &expression.kind {
            Kind::Constant(_) | Kind::Continue(_) => {}
            // The reference itself goes somewhere that is not followed.
            Kind::Local(_) => self.place(expression, Usage::Write),
            Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => self.place(expression, Usage::Read),
            Kind::Borrow { mutable, place } => self.place(place, if *mutable { Usage::Write } else { Usage::Read }),
            Kind::Assign { place, value } => {
                self.visit(value, false);
                let certain = outermost && !self.may_have_returned && !matches!(place.kind, Kind::Local(_));
                self.place(place, if certain { Usage::Overwrite } else { Usage::Write });
            }
            Kind::Update { place, value, .. } => {
                self.visit(value, false);
                self.place(place, Usage::Write);
            }
            Kind::Call { method, arguments, callee, .. } => self.call(*method, arguments, *callee, outermost),
            Kind::Operator { operands: values, .. } | Kind::Array(values, _) => self.nested(values),
            Kind::Compare(_, left, right) | Kind::Logic(_, left, right) => self.nested([&**left, &**right]),
            Kind::Cast { value, .. } | Kind::Repeat { value, .. } | Kind::Typed(value, _) => self.visit(value, false),
            Kind::Record { fields, rest, .. } => {
                self.nested(fields.iter().map(|(_, value)| value).chain(rest.as_deref()))
            }
            Kind::Block { label, block, .. } => self.block(block, outermost && label.is_none()),
            Kind::If { condition, then, otherwise } => {
                self.nested([&**condition].into_iter().chain(otherwise.as_deref()));
                self.block(then, false);
            }
            Kind::Match { value, arms } => {
                self.visit(value, false);
                self.nested(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])));
            }
            Kind::Loop { header, body, .. } => {
                match &**header {
                    Header::Forever => {}
                    Header::While(value) | Header::Items(_, value) => self.visit(value, false),
                    Header::Range(_, range) => self.nested([&range.start, &range.end].into_iter().chain(&range.step)),
                }
                self.block(body, false);
            }
            Kind::Break(_, value) => self.nested(value.as_deref()),
            Kind::Return(value) => {
                self.nested(value.as_deref());
                self.may_have_returned = true;
            }
        }
    }

    fn call(&mut self, method: bool, arguments: &[Expr], callee: Slot, outermost: bool) {
        let mut passed = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            match &argument.kind {
                Kind::Borrow { place, .. } => passed.push((position, &**place)),
                Kind::Local(_) => passed.push((position, argument)),
                _ if method && position == 0 => passed.push((position, argument)),
                _ => self.visit(argument, false),
            }
        }
        // The callee runs after every argument has been computed.
        let certain = outermost && !self.may_have_returned;
        for (position, place) in passed {
            self.place(place, Usage::Pass { callee, position, certain });
        }
    }

    fn place(&mut self, place: &Expr, usage: Usage) {
        let mut field: Option<&Member> = None;
        let mut depth = 0;
        let mut root = place;
        loop {
            root = match &root.kind {
                Kind::Field(base, member) => {
                    (field, depth) = (Some(member), depth + 1);
                    base
                }
                Kind::Index(base, index) => {
                    self.visit(index, false);
                    (field, depth) = (None, 2);
                    base
                }
                Kind::Deref(base) => base,
                Kind::Local(local) if *local == self.parameter => break,
                Kind::Local(_) => return,
                _ => return self.visit(root, false),
            }
        }
        let (runtime, pointee) = (runtime(), self.pointee);
        let mask = match field.map(|field| (member_key(field), Span::call_site().located_at(field.span()))) {
            Some((key, span)) => quote_spanned!(span=> <#pointee as #runtime::Data>::field_mask::<#key>()),
            None => quote!(!0),
        };
        self.steps.push(match usage {
            Usage::Read => quote!(.read(#mask)),
            Usage::Overwrite if depth == 0 => quote!(.overwrite(!0)),
            Usage::Overwrite if depth == 1 => quote!(.overwrite_field(#mask)),
            Usage::Write | Usage::Overwrite => quote!(.write(#mask)),
            Usage::Pass { callee, position, certain } => {
                let callee = slot_name(callee);
                match depth {
                    0 => quote!(.pass_whole(#callee.access::<#pointee>(#position), #certain)),
                    _ => quote!(.pass_part(#callee.access::<#pointee>(#position), #mask)),
                }
            }
        });
    }
}
