//! The third stage: finds which properties of each parameter a function reads and writes.
//!
//! Syntax cannot tell whether a callee changes its argument, nor which property a field's name stands for. So the
//! result is code: a chain of calls on the library's `Access`, such as `.read(x).overwrite_field(f)`, which asks the
//! callees and the type. The optimiser folds it to a constant.
//!
//! A property that is written counts as read too, since the old value may survive in part or on some path. The
//! exception is one that is *overwritten*: assigned as a whole, by a statement that every call reaches. It need not be
//! loaded.

mod link;

use crate::tree::{
    Block, BlockPrefix, Control, Expr, Kind, Local, LoopHeader, MappingSource, Place, Slot, Statement, Value,
};
use link::{Extent, Usage, link};
use proc_macro2::TokenStream;
use std::collections::HashSet;
use syn::Type;

/// The chain for one parameter, whose type is `value_type` or a reference to it.
pub fn chain(body: &Block, parameter: &Local, value_type: &Type) -> TokenStream {
    let mut analysis = Analysis { parameter, value_type, may_have_returned: false, links: Vec::new() };
    analysis.block(body, Reached::Always);
    // A link changes nothing the second time.
    let mut seen = HashSet::new();
    analysis.links.into_iter().filter(|link| seen.insert(link.to_string())).collect()
}

struct Analysis<'a> {
    parameter: &'a Local,
    value_type: &'a Type,
    may_have_returned: bool,
    links: Vec<TokenStream>,
}

/// Whether a call that does not return early reaches an expression. `Perhaps` is always a safe answer.
#[derive(Clone, Copy, PartialEq)]
enum Reached {
    Always,
    Perhaps,
}

impl<'a> Analysis<'a> {
    fn block(&mut self, block: &'a Block, reached: Reached) {
        for statement in &block.statements {
            match statement {
                Statement::Let { value, .. } => self.expression(value, reached),
                Statement::LetElse { value, otherwise, .. } => {
                    self.expression(value, reached);
                    self.block(otherwise, Reached::Perhaps);
                }
                Statement::Expr(expression) => self.expression(expression, reached),
                Statement::Declare { .. } => {}
            }
        }
        if let Some(tail) = &block.tail {
            self.expression(tail, reached);
        }
    }

    fn expression(&mut self, expression: &'a Expr, reached: Reached) {
        match &expression.kind {
            // If the parameter is a reference, this copies it to where the analysis does not follow.
            Kind::Place(Place::Local(_)) => self.use_place(expression, Usage::Write),
            Kind::Place(_) => self.use_place(expression, Usage::Read),
            Kind::Value(value) => self.value(value, reached),
            Kind::Control(control) => self.control(control, reached),
        }
    }

    fn operand(&mut self, operand: &'a Expr) {
        self.expression(operand, Reached::Perhaps);
    }

    fn operands(&mut self, operands: impl IntoIterator<Item = &'a Expr>) {
        for operand in operands {
            self.operand(operand);
        }
    }

    fn value(&mut self, value: &'a Value, reached: Reached) {
        match value {
            Value::Constant(_) => {}
            Value::Borrow { place, is_mutable: true } => self.use_place(place, Usage::Write),
            Value::Borrow { place, is_mutable: false } => self.use_place(place, Usage::Read),
            Value::Unary { operand, .. } => self.operand(operand),
            Value::Binary { left, right, .. }
            | Value::Compare { left, right, .. }
            | Value::ShortCircuit { left, right, .. } => {
                self.operand(left);
                self.operand(right);
            }
            Value::Cast { value, .. } | Value::Typed { value, .. } | Value::Measured { value, .. } => {
                self.operand(value)
            }
            Value::Call { arguments, callee, .. } => self.call(None, arguments, *callee, reached),
            Value::MethodCall { receiver, arguments, callee, .. } => {
                self.call(Some(receiver), arguments, *callee, reached);
            }
            Value::Record { fields, rest, .. } => {
                self.operands(fields.iter().map(|field| &field.content));
                self.operands(rest.as_deref());
            }
            Value::Array { items, .. } => self.operands(items),
            Value::Repeat { item, .. } => self.operand(item),
            Value::Mapping(mapping) => {
                // `map` copies its receiver, also from behind a reference.
                if let MappingSource::Items(receiver) = &mapping.source {
                    self.use_place(receiver, Usage::Read);
                }
                self.operand(&mapping.body);
            }
        }
    }

    fn control(&mut self, control: &'a Control, reached: Reached) {
        match control {
            Control::Assign { place, value } => {
                self.operand(value);
                // To assign to a parameter that is a reference leaves what it pointed at as it was.
                let overwrites = self.is_certain(reached) && place.as_local().is_none();
                self.use_place(place, if overwrites { Usage::Overwrite } else { Usage::Write });
            }
            Control::Update { place, value, .. } => {
                self.operand(value);
                self.use_place(place, Usage::Write);
            }
            // A `break` may skip the rest of it.
            Control::Block { prefix: BlockPrefix::Label(_), block } => self.block(block, Reached::Perhaps),
            Control::Block { prefix: BlockPrefix::None | BlockPrefix::Unsafe, block } => self.block(block, reached),
            Control::If { condition, then, otherwise } => {
                self.operand(condition);
                self.operands(otherwise.as_deref());
                self.block(then, Reached::Perhaps);
            }
            Control::Match { value, arms } => {
                self.operand(value);
                for arm in arms {
                    self.operands(&arm.guard);
                    self.operand(&arm.body);
                }
            }
            Control::Loop { header, body, .. } => {
                self.loop_header(header);
                self.block(body, Reached::Perhaps);
            }
            Control::Break { value, .. } => self.operands(value.as_deref()),
            Control::Continue { .. } => {}
            Control::Return { value } => {
                self.operands(value.as_deref());
                self.may_have_returned = true;
            }
        }
    }

    fn loop_header(&mut self, header: &'a LoopHeader) {
        match header {
            LoopHeader::Forever => {}
            LoopHeader::While { condition } => self.operand(condition),
            LoopHeader::ForArray { array, .. } => self.operand(array),
            LoopHeader::ForRange { range, .. } => {
                self.operands([&range.start, &range.end]);
                self.operands(&range.step);
            }
        }
    }

    /// Whether every call reaches the present expression.
    fn is_certain(&self, reached: Reached) -> bool {
        reached == Reached::Always && !self.may_have_returned
    }

    fn call(&mut self, receiver: Option<&'a Expr>, arguments: &'a [Expr], callee: Slot, reached: Reached) {
        // The arguments through which the callee may reach the parameter, with their positions.
        let mut passed = Vec::new();
        for (position, argument) in receiver.into_iter().chain(arguments).enumerate() {
            // Rust borrows a receiver without a `&`.
            let is_receiver = receiver.is_some() && position == 0;
            match &argument.kind {
                Kind::Value(Value::Borrow { place, .. }) => passed.push((position, self.locate(place))),
                _ if is_receiver || argument.as_local().is_some() => passed.push((position, self.locate(argument))),
                _ => self.operand(argument),
            }
        }
        // The callee runs after every argument has been computed.
        let is_certain = self.is_certain(reached);
        for (position, extent) in passed {
            let usage = Usage::Pass { callee, position, is_certain };
            self.links.extend(extent.map(|extent| link(self.value_type, extent, usage)));
        }
    }

    fn use_place(&mut self, place: &'a Expr, usage: Usage) {
        if let Some(extent) = self.locate(place) {
            self.links.push(link(self.value_type, extent, usage));
        }
    }

    /// Finds how much of the parameter a place is, if it lies there. It also visits what is computed on the way.
    fn locate(&mut self, expression: &'a Expr) -> Option<Extent<'a>> {
        let Kind::Place(place) = &expression.kind else {
            self.operand(expression);
            return None;
        };
        match place {
            Place::Local(local) => (local.number == self.parameter.number).then_some(Extent::Whole),
            Place::Deref { reference } => self.locate(reference),
            Place::Field { base, member } => match self.locate(base)? {
                Extent::Whole => Some(Extent::Field(member)),
                part => Some(part.within()),
            },
            Place::Index { base, index, .. } => {
                self.operand(index);
                self.locate(base).map(Extent::within)
            }
            Place::Slice { base, start, end, .. } => {
                self.operands(start.as_deref());
                self.operands(end.as_deref());
                self.locate(base).map(Extent::within)
            }
        }
    }
}
