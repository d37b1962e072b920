//! Blocks, branches, loops and jumps.

use super::expression::unwrapped;
use super::{Lowering, Target, refuse, refuse_cfg};
use crate::ir::{Arm, Header, Kind, Label, Range};
use quote::ToTokens;
use syn::{Expr as Syntax, Result};

impl Lowering {
    pub(super) fn control(&mut self, expression: &Syntax) -> Result<Kind> {
        Ok(match expression {
            Syntax::Block(block) if block.label.is_some() => self.labelled(&block.label, false, |this, label| {
                Ok(Kind::Block { label: Some(label), is_unsafe: false, block: this.block(&block.block)? })
            })?,
            Syntax::Block(block) => Kind::Block { label: None, is_unsafe: false, block: self.block(&block.block)? },
            Syntax::Unsafe(block) => Kind::Block { label: None, is_unsafe: true, block: self.block(&block.block)? },
            Syntax::If(branch) => Kind::If {
                condition: self.boxed(&branch.cond)?,
                then: self.block(&branch.then_branch)?,
                otherwise: branch
                    .else_branch
                    .as_ref()
                    .map(|(_, rest)| self.expression(rest).map(Box::new))
                    .transpose()?,
            },
            Syntax::Match(choice) => Kind::Match {
                value: self.boxed(&choice.expr)?,
                arms: choice.arms.iter().map(|arm| self.scoped(|this| this.arm(arm))).collect::<Result<_>>()?,
            },
            Syntax::Loop(repeat) => self.repeat(&repeat.label, &repeat.body, |_| Ok(Header::Forever))?,
            Syntax::While(repeat) => {
                self.repeat(&repeat.label, &repeat.body, |this| this.value(&repeat.cond).map(Header::While))?
            }
            Syntax::ForLoop(repeat) => self.scoped(|this| {
                let header = this.for_header(repeat)?;
                this.repeat(&repeat.label, &repeat.body, |_| Ok(header))
            })?,
            Syntax::Break(jump) => Kind::Break(self.target(&jump.label, jump)?, self.optional(&jump.expr)?),
            Syntax::Continue(jump) => Kind::Continue(self.target(&jump.label, jump)?),
            Syntax::Return(jump) => Kind::Return(self.optional(&jump.expr)?),
            other => return refuse(other, "this kind of expression cannot be used in a kernel"),
        })
    }

    fn optional(&mut self, value: &Option<Box<Syntax>>) -> Result<Option<Box<crate::ir::Expr>>> {
        value.as_deref().map(|value| self.boxed(value)).transpose()
    }

    fn arm(&mut self, arm: &syn::Arm) -> Result<Arm> {
        refuse_cfg(&arm.attrs)?;
        let pattern = self.pattern(&arm.pat)?;
        let guard = arm.guard.as_ref().map(|(_, guard)| self.value(guard)).transpose()?;
        Ok(Arm { pattern, guard, body: self.expression(&arm.body)? })
    }

    fn labelled(
        &mut self,
        name: &Option<syn::Label>,
        is_loop: bool,
        lower: impl FnOnce(&mut Self, Label) -> Result<Kind>,
    ) -> Result<Kind> {
        self.labels += 1;
        let label = self.labels;
        self.targets.push(Target { name: name.as_ref().map(|name| name.name.ident.clone()), is_loop, label });
        let lowered = lower(self, label);
        self.targets.pop();
        lowered
    }

    fn repeat(
        &mut self,
        name: &Option<syn::Label>,
        body: &syn::Block,
        header: impl FnOnce(&mut Self) -> Result<Header>,
    ) -> Result<Kind> {
        self.labelled(name, true, |this, label| {
            Ok(Kind::Loop { label, header: Box::new(header(this)?), body: this.block(body)? })
        })
    }

    fn target(&self, name: &Option<syn::Lifetime>, jump: impl ToTokens) -> Result<Label> {
        let found = self.targets.iter().rev().find(|target| match name {
            Some(name) => target.name.as_ref() == Some(&name.ident),
            None => target.is_loop,
        });
        found.map_or_else(|| refuse(jump, "no loop or label encloses this jump"), |target| Ok(target.label))
    }

    fn for_header(&mut self, repeat: &syn::ExprForLoop) -> Result<Header> {
        let mut source = unwrapped(&repeat.expr);
        let mut adaptor = |name: &str, arguments: usize| match source {
            Syntax::MethodCall(call) if call.method == name && call.args.len() == arguments => {
                source = unwrapped(&call.receiver);
                Some(call)
            }
            _ => None,
        };
        let (stepped, reversed) = (adaptor("step_by", 1), adaptor("rev", 0).is_some());
        let is_iterator = |call: &syn::ExprMethodCall| {
            ["iter", "iter_mut", "into_iter", "enumerate", "zip", "map", "step_by"]
                .iter()
                .any(|name| call.method == name)
        };
        match source {
            Syntax::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let range = Range {
                    start: self.value(start)?,
                    end: self.value(end)?,
                    inclusive: matches!(limits, syn::RangeLimits::Closed(_)),
                    reversed,
                    step: stepped.map(|call| self.value(&call.args[0])).transpose()?,
                };
                Ok(Header::Range(self.pattern(&repeat.pat)?, range))
            }
            Syntax::MethodCall(call) if is_iterator(call) => refuse(&call.method, FOR_FORMS),
            Syntax::Range(_) | Syntax::Reference(_) => refuse(source, FOR_FORMS),
            _ if stepped.is_some() || reversed => refuse(source, FOR_FORMS),
            _ => {
                let items = self.value(source)?;
                Ok(Header::Items(self.pattern(&repeat.pat)?, items))
            }
        }
    }
}

const FOR_FORMS: &str = "a kernel loops over an array by value, or over `a..b` or `a..=b`, which `.rev()` and then `.step_by(n)` may follow";
