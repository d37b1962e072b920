//! `loop`, `while` and `for`.

use super::rounds::requested_unrolling;
use super::state::{Lowering, TargetKind};
use super::syntax::without_parentheses;
use crate::tree::{Control, Label, Local, LoopHeader, Range, Rounds, Unroll};
use syn::{Attribute, Expr as Syntax, ExprRange, RangeLimits, Result};

impl Lowering {
    pub(super) fn endless_loop(&mut self, syntax: &syn::ExprLoop) -> Result<Control> {
        self.in_jump_target(TargetKind::Loop, syntax.label.as_ref(), |lowering, label| {
            lowering.loop_with(label, LoopHeader::Forever, Rounds::Unknown, None, &syntax.attrs, &syntax.body)
        })
    }

    pub(super) fn while_loop(&mut self, syntax: &syn::ExprWhile) -> Result<Control> {
        self.in_jump_target(TargetKind::Loop, syntax.label.as_ref(), |lowering, label| {
            let (counter, values) = lowering.estimate_while(&syntax.cond).unzip();
            let rounds = lowering.rounds(values.and_then(|values| lowering.most_rounds(&values, None)), &[])?;
            lowering.add_counters(&counter, &rounds);
            let condition = match counter {
                Some(_) => lowering.without_uses(|lowering| lowering.operand(&syntax.cond))?,
                None => lowering.operand(&syntax.cond)?,
            };
            lowering.loop_with(label, LoopHeader::While { condition }, rounds, counter, &syntax.attrs, &syntax.body)
        })
    }

    pub(super) fn for_loop(&mut self, syntax: &syn::ExprForLoop) -> Result<Control> {
        self.in_scope(|lowering| {
            // The header is evaluated before the loop begins, so a jump in it belongs to an outer loop.
            let (header, rounds) = lowering.for_header(syntax)?;
            lowering.in_jump_target(TargetKind::Loop, syntax.label.as_ref(), |lowering, label| {
                lowering.loop_with(label, header, rounds, None, &syntax.attrs, &syntax.body)
            })
        })
    }

    fn loop_with(
        &mut self,
        label: Label,
        header: LoopHeader,
        rounds: Rounds,
        counter_of_while: Option<Local>,
        attributes: &[Attribute],
        body: &syn::Block,
    ) -> Result<Control> {
        let (body, copies) = self.loop_body(&rounds, body)?;
        let uses_counter = match &header {
            LoopHeader::ForRange { pattern, .. } => pattern.bindings().iter().any(|name| self.is_used(&name.local)),
            LoopHeader::ForArray { .. } => true,
            LoopHeader::Forever | LoopHeader::While { .. } => {
                counter_of_while.is_some_and(|counter| self.is_used(&counter))
            }
        };
        let unroll = requested_unrolling(attributes)?.unwrap_or(Unroll::Automatic { uses_counter });
        Ok(Control::Loop { label, header: Box::new(header), body, copies, facts: self.loop_slot(rounds, unroll) })
    }

    fn for_header(&mut self, syntax: &syn::ExprForLoop) -> Result<(LoopHeader, Rounds)> {
        let Sequence { base, is_reversed, step } = Sequence::parse(&syntax.expr);
        match base {
            Syntax::Range(whole @ ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let mut range = Box::new(Range {
                    start: self.operand(start)?,
                    end: self.operand(end)?,
                    is_inclusive: matches!(limits, RangeLimits::Closed(_)),
                    is_reversed,
                    is_bounded: false,
                    step: step.map(|step| self.operand(step)).transpose()?,
                });
                // An estimate may ask for the slots of the bounds, so it comes after them.
                let counter = self.estimate_counter(whole);
                let most_rounds = counter.as_ref().and_then(|counter| self.most_rounds(counter, step));
                let rounds = self.rounds(most_rounds, &syntax.attrs)?;
                range.is_bounded = !matches!(rounds, Rounds::Unknown);
                let pattern = self.pattern(&syntax.pat)?;
                self.add_estimate(&pattern, counter);
                self.add_counters(pattern.bindings().iter().map(|name| &name.local), &rounds);
                Ok((LoopHeader::ForRange { pattern, range }, rounds))
            }
            _ => {
                let array = self.operand(&syntax.expr)?;
                Ok((LoopHeader::ForArray { pattern: self.pattern(&syntax.pat)?, array }, Rounds::OfArray))
            }
        }
    }
}

/// What follows `in`, read as `base.rev().step_by(step)`, where either call may be missing.
struct Sequence<'a> {
    base: &'a Syntax,
    is_reversed: bool,
    step: Option<&'a Syntax>,
}

impl<'a> Sequence<'a> {
    fn parse(expression: &'a Syntax) -> Self {
        let mut sequence = Self { base: without_parentheses(expression), is_reversed: false, step: None };
        if let Syntax::MethodCall(call) = sequence.base
            && call.method == "step_by"
            && call.args.len() == 1
        {
            sequence.step = call.args.first();
            sequence.base = without_parentheses(&call.receiver);
        }
        if let Syntax::MethodCall(call) = sequence.base
            && call.method == "rev"
            && call.args.is_empty()
        {
            sequence.is_reversed = true;
            sequence.base = without_parentheses(&call.receiver);
        }
        sequence
    }
}
