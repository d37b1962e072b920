//! Blocks, assignments, branches and jumps. Every jump is a `goto`, since C++ cannot `break` out of several loops.

use super::expression::Form;
use super::pattern::condition_of_match;
use super::printer::{Destination, Printer, break_label, continue_label};
use crate::tree::{Arm, Binding, Block, BlockPrefix, Control, Expr, Kind, Pattern, Statement};

impl Printer {
    pub(super) fn block(&mut self, block: &Block, destination: &Destination) {
        self.line("{");
        for statement in &block.statements {
            match statement {
                Statement::Let { pattern, value, .. } => self.let_statement(pattern, value),
                Statement::LetElse { pattern, value, otherwise, .. } => {
                    let value = self.evaluate(value);
                    self.line(format!("if (!{})", condition_of_match(pattern, &value)));
                    self.block(otherwise, &Destination::Discard);
                    self.bind(pattern, &value);
                }
                Statement::Declare { binding, ty, .. } => self.line(format!("{ty} {};", binding.local)),
                Statement::Expr(expression) => self.deliver(expression, &Destination::Discard),
            }
        }
        if let Some(tail) = &block.tail {
            self.deliver(tail, destination);
        }
        self.line("}");
    }

    fn let_statement(&mut self, pattern: &Pattern, value: &Expr) {
        match (pattern, value.as_call()) {
            // The copy of a `BoundedList` is a loop, which the compiler would not leave out.
            (Pattern::Binding(Binding { local, is_mutable: true }), Some(call)) => {
                let call = self.call(call, Form::Value);
                self.line(format!("auto {local} = {call};"));
            }
            _ if self.binds_indexed_local(pattern) => {
                let (value, origin) = self.evaluate_with_origin(value);
                self.bind(pattern, &value);
                if let Some(origin) = origin {
                    self.bind_origin(pattern, &origin);
                }
            }
            _ => {
                let value = self.evaluate(value);
                self.bind(pattern, &value);
            }
        }
    }

    /// Computes an expression, and sends its value to the destination.
    pub(super) fn deliver(&mut self, expression: &Expr, destination: &Destination) {
        if let Kind::Control(control) = &expression.kind {
            return self.control(control, destination);
        }
        // C++ makes no copy of a call's result that is returned as it is.
        let value = match (destination, expression.as_call()) {
            (Destination::Return, Some(call)) => self.call(call, Form::Value),
            _ => self.evaluate(expression),
        };
        match destination {
            Destination::Discard => {}
            Destination::Variable(variable) => self.line(format!("{variable} = {value};")),
            Destination::Return => self.line(format!("return {value};")),
        }
    }

    pub(super) fn control(&mut self, control: &Control, destination: &Destination) {
        match control {
            // As in Rust, the value is computed before the place.
            Control::Assign { place, value } => {
                let value = self.evaluate(value);
                self.assign(place, |_| value);
            }
            Control::Update { place, value, callee, .. } => {
                let value = self.evaluate(value);
                self.assign(place, |old| format!("{callee}({old}, {value})"));
            }
            Control::Block { prefix: BlockPrefix::None | BlockPrefix::Unsafe, block } => self.block(block, destination),
            Control::Block { prefix: BlockPrefix::Label(label), block } => {
                self.break_destinations.insert(*label, destination.clone());
                self.block(block, destination);
                self.line(format!("{}:;", break_label(*label)));
            }
            Control::If { condition, then, otherwise } => {
                self.if_statement(condition, then, otherwise.as_deref(), destination);
            }
            Control::Match { value, arms } => self.match_statement(value, arms, destination),
            Control::Loop { label, header, body, facts, .. } => {
                self.break_destinations.insert(*label, destination.clone());
                self.loop_statement(*label, header, body, *facts);
            }
            Control::Break { label, value } => {
                if let Some(value) = value {
                    let destination = self.break_destinations[label].clone();
                    self.deliver(value, &destination);
                }
                self.line(format!("goto {};", break_label(*label)));
            }
            Control::Continue { label } => self.line(format!("goto {};", continue_label(*label))),
            Control::Return { value: Some(value) } => {
                let value = self.evaluate(value);
                self.line(format!("return {value};"));
            }
            Control::Return { value: None } => self.line("return {};"),
        }
    }

    fn if_statement(&mut self, condition: &Expr, then: &Block, otherwise: Option<&Expr>, destination: &Destination) {
        let condition = self.evaluate(condition);
        self.line(format!("if ({condition})"));
        self.block(then, destination);
        if let Some(otherwise) = otherwise {
            self.line("else {");
            self.deliver(otherwise, destination);
            self.line("}");
        }
    }

    /// Each arm is an `if` for its pattern around one for its guard. An arm that is taken jumps past the others.
    fn match_statement(&mut self, value: &Expr, arms: &[Arm], destination: &Destination) {
        let value = self.evaluate(value);
        let end = format!("matched_{}", self.new_name());
        for (position, arm) in arms.iter().enumerate() {
            // The last arm takes what is left, so that even a sum of enums, which is no variant, matches one.
            let is_last = position + 1 == arms.len();
            let matches = if is_last { "true".into() } else { condition_of_match(&arm.pattern, &value) };
            self.line(format!("if ({matches}) {{"));
            self.bind(&arm.pattern, &value);
            let guard = match &arm.guard {
                Some(guard) => self.evaluate(guard),
                None => "true".into(),
            };
            self.line(format!("if ({guard}) {{"));
            self.deliver(&arm.body, destination);
            self.line(format!("goto {end}; }} }}"));
        }
        self.line(format!("{end}:;"));
    }
}
