//! Values.

use super::element::Action;
use super::printer::{Destination, Printer};
use crate::names::cuda_member;
use crate::tree::{Expr, Field, Kind, Slot, Value};
use quote::ToTokens;
use syn::BinOp;

/// What a call gives.
#[derive(Clone, Copy)]
pub enum Form {
    Value,
    /// Where the value is stored, if the callee reads it from a view, and else the value. `origin` explains this.
    Stored,
}

impl Printer {
    /// Computes an expression. Returns the name of a variable that holds its value, and that nothing else changes.
    pub(super) fn evaluate(&mut self, expression: &Expr) -> String {
        match &expression.kind {
            Kind::Place(_) => self.read(expression),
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

    fn value(&mut self, value: &Value) -> String {
        let formula = match value {
            // A table is not copied.
            Value::Constant(constant) => return self.define("auto&&", constant.slot),
            Value::Borrow { place, is_mutable: false } => format!("borrow({})", self.locate(place).text),
            Value::Borrow { place, is_mutable: true } => format!("borrow({})", self.place_to_change(place)),
            Value::Unary { operand, callee, .. } => apply(*callee, &[self.evaluate(operand)]),
            Value::Binary { left, right, callee, .. } => apply(*callee, &[self.evaluate(left), self.evaluate(right)]),
            Value::Compare { operator, left, right } => {
                let left = self.evaluate(left);
                let right = self.evaluate(right);
                format!("{left} {} {right}", operator.to_token_stream())
            }
            Value::Cast { value, ty, .. } => format!("cast<{ty}>({})", self.evaluate(value)),
            Value::Call { .. } | Value::MethodCall { .. } => self.call(value, Form::Value),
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
            Value::Measured { value, .. } => return self.evaluate(value),
            Value::Mapping(mapping) => return self.mapping(mapping),
        };
        self.define("auto", formula)
    }

    /// Computes the arguments of a call, and returns the text of the call.
    pub(super) fn call(&mut self, call: &Value, form: Form) -> String {
        let text = |callee: Slot, values: &[String]| match form {
            Form::Value => apply(callee, values),
            Form::Stored => format!("$?{}({})", callee.0, values.join(", ")),
        };
        match call {
            Value::Call { arguments, callee, .. } => text(*callee, &self.evaluate_all(arguments)),
            Value::MethodCall { receiver, twin, arguments, callee } => {
                let action = Action::of_call(receiver, twin, *callee);
                self.note_use(receiver, action);
                let mut values = vec![self.receiver(receiver, *callee)];
                values.extend(self.evaluate_all(arguments));
                self.call_on_list(receiver, action, &values[1..], text(*callee, &values))
            }
            _ => unreachable!("the value is a call"),
        }
    }

    fn short_circuit(&mut self, operator: &BinOp, left: &Expr, right: &Expr) -> String {
        let left = self.evaluate(left);
        let result = self.define("bool", left);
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

fn apply(callee: Slot, arguments: &[String]) -> String {
    format!("{callee}({})", arguments.join(", "))
}
