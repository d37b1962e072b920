//! Places and values.

use super::printer::{Destination, Printer};
use crate::names::cuda_member;
use crate::tree::{Expr, Field, Kind, Place, Slot, Value};
use quote::ToTokens;
use syn::BinOp;

impl Printer {
    /// Computes an expression. Returns the name of a variable that holds its value, and that nothing else changes.
    pub(super) fn evaluate(&mut self, expression: &Expr) -> String {
        match &expression.kind {
            Kind::Place(_) => {
                let place = self.place(expression);
                self.define("auto", place)
            }
            Kind::Value(value) => self.value(value),
            // It is an assignment. Lowering has put a `Typed` around any other statement whose value is used.
            Kind::Control(control) => {
                self.control(control, &Destination::Discard);
                self.define("auto", "unit{}")
            }
        }
    }

    fn evaluate_all<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<String> {
        expressions.into_iter().map(|expression| self.evaluate(expression)).collect()
    }

    /// Computes the indices in a place, and returns text that names it without any further effect. The place of any
    /// other expression is the variable that holds its value.
    pub(super) fn place(&mut self, expression: &Expr) -> String {
        let Kind::Place(place) = &expression.kind else { return self.evaluate(expression) };
        match place {
            Place::Local(local) => local.to_string(),
            Place::Field { base, member } => format!("base({}).{}", self.place(base), cuda_member(member)),
            Place::Deref { reference } => format!("(*{}.target)", self.place(reference)),
            Place::Index { base, index } => {
                let base = self.place(base);
                let index = self.evaluate(index);
                self.define("auto&", format!("at(base({base}), {index})"))
            }
        }
    }

    fn value(&mut self, value: &Value) -> String {
        let formula = match value {
            Value::Constant(constant) => constant.slot.to_string(),
            Value::Borrow { place, .. } => format!("borrow({})", self.place(place)),
            Value::Unary { operand, callee, .. } => call(*callee, &[self.evaluate(operand)]),
            Value::Binary { left, right, callee, .. } => call(*callee, &[self.evaluate(left), self.evaluate(right)]),
            Value::Compare { operator, left, right } => {
                let left = self.evaluate(left);
                let right = self.evaluate(right);
                format!("{left} {} {right}", operator.to_token_stream())
            }
            Value::Cast { value, ty, .. } => format!("cast<{ty}>({})", self.evaluate(value)),
            Value::Call { arguments, callee, .. } => call(*callee, &self.evaluate_all(arguments)),
            Value::MethodCall { receiver, arguments, callee, .. } => self.method_call(receiver, arguments, *callee),
            Value::Array { items, ty } => {
                let items = self.evaluate_all(items).join(", ");
                // The outer braces are for the struct `array`, and the inner ones for the C array in it.
                format!("{ty}{{{{{items}}}}}")
            }
            Value::Repeat { item, ty, .. } => format!("repeat<{ty}>({})", self.evaluate(item)),
            // These take several statements, and make their own variables.
            Value::ShortCircuit { operator, left, right } => return self.short_circuit(operator, left, right),
            Value::Record { fields, rest, ty, .. } => return self.record(fields, rest.as_deref(), *ty),
            Value::Typed { value, ty } => return self.typed(value, *ty),
        };
        self.define("auto", formula)
    }

    /// The macro cannot know whether a method takes `self` or `&self`. So beside each method the library defines a
    /// function `NAME_receiver`, which turns a place into what the method takes.
    fn method_call(&mut self, receiver: &Expr, arguments: &[Expr], callee: Slot) -> String {
        let place = self.place(receiver);
        let mut values = vec![self.define("auto", format!("{callee}_receiver(base({place}))"))];
        values.extend(self.evaluate_all(arguments));
        call(callee, &values)
    }

    fn short_circuit(&mut self, operator: &BinOp, left: &Expr, right: &Expr) -> String {
        let result = self.evaluate(left);
        let is_undecided = if matches!(operator, BinOp::Or(_)) { format!("!{result}") } else { result.clone() };
        self.line(format!("if ({is_undecided}) {{"));
        self.deliver(right, &Destination::Variable(result.clone()));
        self.line("}");
        result
    }

    /// Assigns the fields by name, since the macro does not know the order in which they are declared.
    fn record(&mut self, fields: &[Field<Expr>], rest: Option<&Expr>, ty: Slot) -> String {
        let values = self.evaluate_all(fields.iter().map(|field| &field.content));
        let initial = match rest {
            Some(rest) => self.evaluate(rest),
            None => "{}".into(),
        };
        let record = self.define(ty, initial);
        for (field, value) in fields.iter().zip(values) {
            self.line(format!("{record}.{} = {value};", cuda_member(&field.member)));
        }
        record
    }

    fn typed(&mut self, value: &Expr, ty: Slot) -> String {
        let result = self.new_name();
        self.line(format!("{ty} {result};"));
        self.deliver(value, &Destination::Variable(result.clone()));
        result
    }
}

fn call(callee: Slot, arguments: &[String]) -> String {
    format!("{callee}({})", arguments.join(", "))
}
