//! Blocks as expressions, branches and jumps.

use super::state::{Lowering, TargetKind};
use super::syntax::refuse_cfg;
use crate::tree::{Arm, BlockPrefix, Control};
use syn::Result;

impl Lowering {
    pub(super) fn block_expression(&mut self, expression: &syn::ExprBlock) -> Result<Control> {
        let Some(name) = &expression.label else {
            return Ok(Control::Block { prefix: BlockPrefix::None, block: self.block(&expression.block)? });
        };
        self.in_jump_target(TargetKind::Block, Some(name), |lowering, label| {
            Ok(Control::Block { prefix: BlockPrefix::Label(label), block: lowering.block(&expression.block)? })
        })
    }

    pub(super) fn unsafe_block(&mut self, expression: &syn::ExprUnsafe) -> Result<Control> {
        Ok(Control::Block { prefix: BlockPrefix::Unsafe, block: self.block(&expression.block)? })
    }

    pub(super) fn if_expression(&mut self, branch: &syn::ExprIf) -> Result<Control> {
        let condition = self.boxed_operand(&branch.cond)?;
        let then = self.block(&branch.then_branch)?;
        let otherwise = match &branch.else_branch {
            Some((_else, otherwise)) => Some(Box::new(self.expression(otherwise)?)),
            None => None,
        };
        Ok(Control::If { condition, then, otherwise })
    }

    pub(super) fn match_expression(&mut self, choice: &syn::ExprMatch) -> Result<Control> {
        let value = self.boxed_operand(&choice.expr)?;
        let mut arms = Vec::new();
        for arm in &choice.arms {
            arms.push(self.in_scope(|lowering| lowering.arm(arm))?);
        }
        Ok(Control::Match { value, arms })
    }

    fn arm(&mut self, arm: &syn::Arm) -> Result<Arm> {
        refuse_cfg(&arm.attrs)?;
        let pattern = self.pattern(&arm.pat)?;
        let guard = match &arm.guard {
            Some((_if, guard)) => Some(self.operand(guard)?),
            None => None,
        };
        let body = self.expression(&arm.body)?;
        Ok(Arm { pattern, guard, body })
    }

    pub(super) fn break_expression(&mut self, jump: &syn::ExprBreak) -> Result<Control> {
        let label = self.find_jump_target(jump.label.as_ref(), jump)?;
        let value = self.optional_operand(jump.expr.as_deref())?;
        Ok(Control::Break { label, value })
    }

    pub(super) fn continue_expression(&mut self, jump: &syn::ExprContinue) -> Result<Control> {
        Ok(Control::Continue { label: self.find_jump_target(jump.label.as_ref(), jump)? })
    }

    pub(super) fn return_expression(&mut self, jump: &syn::ExprReturn) -> Result<Control> {
        let value = self.optional_operand(jump.expr.as_deref())?;
        Ok(match self.enclosing_closure() {
            Some(label) => Control::Break { label, value },
            None => Control::Return { value },
        })
    }
}
