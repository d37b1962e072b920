//! Operators and assignments.

use super::state::Lowering;
use crate::parse::refuse;
use crate::tree::{Control, Kind, Operator, Place, Value};
use quote::ToTokens;
use syn::{BinOp, Expr as Syntax, Result, UnOp};

impl Lowering {
    pub(super) fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Kind> {
        let operand = self.boxed_operand(&unary.expr)?;
        let operator = match unary.op {
            UnOp::Deref(_) => return Ok(Kind::Place(Place::Deref { reference: operand })),
            UnOp::Neg(_) => Operator::NEG,
            UnOp::Not(_) => Operator::NOT,
            other => return refuse(other, "this operator cannot be used in a kernel"),
        };
        Ok(Kind::Value(Value::Unary { operator, operand, callee: self.callee_slot() }))
    }

    pub(super) fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Kind> {
        let is_counting =
            matches!((&*binary.left, binary.op), (Syntax::Path(_), BinOp::AddAssign(_) | BinOp::SubAssign(_)));
        let left = if is_counting {
            self.without_uses(|lowering| lowering.boxed_operand(&binary.left))?
        } else {
            self.boxed_operand(&binary.left)?
        };
        let right = self.boxed_operand(&binary.right)?;
        let symbol = binary.op.to_token_stream().to_string();
        if let Some(operator) = overloadable(&symbol) {
            return Ok(Kind::Value(Value::Binary { operator, left, right, callee: self.callee_slot() }));
        }
        if let Some(operator) = symbol.strip_suffix('=').and_then(overloadable) {
            if !left.is_place() {
                return refuse(&binary.left, "this cannot be assigned to");
            }
            let callee = self.callee_slot();
            return Ok(Kind::Control(Control::Update { operator, place: left, value: right, callee }));
        }
        Ok(Kind::Value(match binary.op {
            operator @ (BinOp::And(_) | BinOp::Or(_)) => Value::ShortCircuit { operator, left, right },
            operator => Value::Compare { operator, left, right },
        }))
    }

    pub(super) fn assignment(&mut self, assignment: &syn::ExprAssign) -> Result<Control> {
        let place = self.boxed_operand(&assignment.left)?;
        let mut value = self.operand(&assignment.right)?;
        if !place.is_place() {
            return refuse(&assignment.left, "a kernel assigns to one local, field or element at a time");
        }
        if let Some(ty) = place.as_local().and_then(|local| self.late_type(local)) {
            value = value.typed(ty);
        }
        self.copies.add_assignment(&place);
        Ok(Control::Assign { place, value: Box::new(value) })
    }
}

fn overloadable(symbol: &str) -> Option<Operator> {
    Operator::BINARY.into_iter().find(|operator| operator.symbol == symbol)
}
