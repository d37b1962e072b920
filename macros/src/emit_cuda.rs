//! Prints a body as CUDA C++, with `$n` where the runtime fills in slot `n`.
//!
//! Each operation is a statement of its own, which fixes the order of evaluation. Its operands have the types that
//! rustc chose and it is a function of exactly those types, so `auto` involves no C++ conversion.

use crate::ir::{
    Arm, Block, Expr, Function, Header, Kind, Label, LocalId, Pattern, Range, Statement, c_member, c_name,
};
use quote::ToTokens;
use std::collections::HashMap;
use syn::ext::IdentExt;

pub fn local_name(function: &Function, local: LocalId) -> String {
    format!("v{local}_{}", c_name(&function.locals[local].unraw().to_string()))
}

pub fn body(function: &Function) -> String {
    let mut printer = Printer { function, text: String::new(), names: 0, results: HashMap::new() };
    printer.block(&function.body, &Sink::Return);
    printer.text + "return {};"
}

/// Where the value of a block, branch or loop goes.
#[derive(Clone)]
enum Sink {
    Discard,
    Assign(String),
    Return,
}

struct Printer<'a> {
    function: &'a Function,
    text: String,
    names: usize,
    results: HashMap<Label, Sink>,
}

macro_rules! line {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.text += &line;
        $printer.text.push('\n');
    }};
}

impl Printer<'_> {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }

    fn define(&mut self, declaration: &str, value: String) -> String {
        let name = self.fresh();
        line!(self, "{declaration} {name} = {value};");
        name
    }

    fn block(&mut self, block: &Block, sink: &Sink) {
        line!(self, "{{");
        for statement in &block.statements {
            match statement {
                Statement::Let { pattern, value, .. } => {
                    let value = self.value(value);
                    self.bind(pattern, &value);
                }
                Statement::Declare { pattern: Pattern::Bind { local, .. }, slot, .. } => {
                    line!(self, "${slot} {};", local_name(self.function, *local));
                }
                Statement::Declare { .. } => unreachable!("lowering admits one name only"),
                Statement::Expr(expression) => self.deliver(expression, &Sink::Discard),
            }
        }
        block.tail.iter().for_each(|tail| self.deliver(tail, sink));
        line!(self, "}}");
    }

    /// Returns text that names the place without any further effect.
    fn place(&mut self, expression: &Expr) -> String {
        match &expression.kind {
            Kind::Local(local) => local_name(self.function, *local),
            Kind::Field(base, member) => format!("base({}).{}", self.place(base), c_member(member)),
            Kind::Deref(reference) => format!("(*{}.target)", self.place(reference)),
            Kind::Index(base, index) => {
                let (base, index) = (self.place(base), self.value(index));
                self.define("auto&", format!("at(base({base}), {index})"))
            }
            _ => self.value(expression),
        }
    }

    fn values<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<String> {
        expressions.into_iter().map(|expression| self.value(expression)).collect()
    }

    /// Returns the name of a variable that holds the value and that nothing else changes.
    fn value(&mut self, expression: &Expr) -> String {
        let computed = match &expression.kind {
            Kind::Constant(slot) => format!("${slot}"),
            Kind::Local(_) | Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => self.place(expression),
            Kind::Borrow { place, .. } => format!("borrow({})", self.place(place)),
            Kind::Operator { operands, callee, .. } => format!("${callee}({})", self.values(operands).join(", ")),
            Kind::Compare(operator, left, right) => {
                format!("{} {} {}", self.value(left), operator.to_token_stream(), self.value(right))
            }
            Kind::Logic(operator, left, right) => {
                let result = self.value(left);
                line!(self, "if ({}{result}) {{", if matches!(operator, syn::BinOp::Or(_)) { "!" } else { "" });
                self.deliver(right, &Sink::Assign(result.clone()));
                line!(self, "}}");
                return result;
            }
            Kind::Cast { value, slot, .. } => format!("cast<${slot}>({})", self.value(value)),
            Kind::Call { method, arguments, callee, .. } => {
                let (receiver, rest) = arguments.split_at(usize::from(*method));
                let mut values = Vec::new();
                for receiver in receiver {
                    let receiver = self.place(receiver);
                    values.push(self.define("auto", format!("${callee}_receiver(base({receiver}))")));
                }
                values.extend(self.values(rest));
                format!("${callee}({})", values.join(", "))
            }
            Kind::Record { fields, rest, slot, .. } => {
                let values = self.values(fields.iter().map(|(_, value)| value));
                let initial = rest.as_deref().map_or("{}".into(), |rest| self.value(rest));
                let record = self.define(&format!("${slot}"), initial);
                for ((member, _), value) in fields.iter().zip(values) {
                    line!(self, "{record}.{} = {value};", c_member(member));
                }
                return record;
            }
            Kind::Array(values, slot) => format!("${slot}{{{{{}}}}}", self.values(values).join(", ")),
            Kind::Repeat { value, slot, .. } => format!("repeat<${slot}>({})", self.value(value)),
            Kind::Typed(value, slot) => {
                let result = self.fresh();
                line!(self, "${slot} {result};");
                self.deliver(value, &Sink::Assign(result.clone()));
                return result;
            }
            _ => {
                self.deliver(expression, &Sink::Discard);
                "unit{}".into()
            }
        };
        self.define("auto", computed)
    }

    fn deliver(&mut self, expression: &Expr, sink: &Sink) {
        match &expression.kind {
            Kind::Assign { place, value } => {
                let (value, place) = (self.value(value), self.place(place));
                line!(self, "{place} = {value};");
            }
            Kind::Update { place, value, callee, .. } => {
                let (value, place) = (self.value(value), self.place(place));
                line!(self, "{place} = ${callee}({place}, {value});");
            }
            Kind::Block { label, block, .. } => {
                self.results.extend(label.map(|label| (label, sink.clone())));
                self.block(block, sink);
                label.iter().for_each(|label| line!(self, "after{label}:;"));
            }
            Kind::If { condition, then, otherwise } => {
                line!(self, "if ({})", self.value(condition));
                self.block(then, sink);
                if let Some(otherwise) = otherwise {
                    line!(self, "else {{");
                    self.deliver(otherwise, sink);
                    line!(self, "}}");
                }
            }
            Kind::Match { value, arms } => self.choose(value, arms, sink),
            Kind::Loop { label, header, body } => {
                self.results.insert(*label, sink.clone());
                line!(self, "{{");
                let footer = self.header(header);
                self.block(body, &Sink::Discard);
                line!(self, "next{label}:; {footer} }} }} after{label}:;");
            }
            Kind::Break(label, value) => {
                let sink = self.results[label].clone();
                value.iter().for_each(|value| self.deliver(value, &sink));
                line!(self, "goto after{label};");
            }
            Kind::Continue(label) => line!(self, "goto next{label};"),
            Kind::Return(Some(value)) => line!(self, "return {};", self.value(value)),
            Kind::Return(None) => line!(self, "return {{}};"),
            _ => match (self.value(expression), sink) {
                (_, Sink::Discard) => {}
                (value, Sink::Assign(result)) => line!(self, "{result} = {value};"),
                (value, Sink::Return) => line!(self, "return {value};"),
            },
        }
    }

    fn choose(&mut self, value: &Expr, arms: &[Arm], sink: &Sink) {
        let (value, end) = (self.value(value), self.fresh());
        for (k, arm) in arms.iter().enumerate() {
            // The last arm takes what is left, so that not even a sum of enums can pass them all.
            let condition =
                if k + 1 == arms.len() { "true".into() } else { test(&arm.pattern, &format!("base({value})")) };
            line!(self, "if ({condition}) {{");
            self.bind(&arm.pattern, &value);
            let guard = arm.guard.as_ref().map_or("true".into(), |guard| self.value(guard));
            line!(self, "if ({guard}) {{");
            self.deliver(&arm.body, sink);
            line!(self, "goto matched_{end}; }} }}");
        }
        line!(self, "matched_{end}:;");
    }

    /// Opens a loop, and returns the statements that end each round.
    fn header(&mut self, header: &Header) -> String {
        match header {
            Header::Forever => line!(self, "for (;;) {{"),
            Header::While(condition) => {
                line!(self, "for (;;) {{");
                line!(self, "if (!{}) break;", self.value(condition));
            }
            Header::Items(pattern, items) => {
                let (items, index) = (self.value(items), self.fresh());
                line!(self, "for (u64 {index} = 0; {index} < length({items}); ++{index}) {{");
                self.bind(pattern, &format!("at({items}, {index})"));
            }
            Header::Range(pattern, range) => {
                let index = self.fresh();
                let footer = self.count(range, &index);
                self.bind(pattern, &index);
                return footer;
            }
        }
        String::new()
    }

    fn count(&mut self, range: &Range, index: &str) -> String {
        let (start, end) = (self.value(&range.start), self.value(&range.end));
        if !range.inclusive && !range.reversed && range.step.is_none() {
            // Arrays stay in registers only if the short loops over them are unrolled.
            if let (Kind::Constant(start), Kind::Constant(end)) = (&range.start.kind, &range.end.kind) {
                line!(self, "#pragma unroll (unrolled(${start}, ${end}))");
            }
            line!(self, "for (auto {index} = {start}; {index} < {end}; ++{index}) {{");
            return String::new();
        }
        let step = range.step.as_ref().map_or("1".into(), |step| self.value(step));
        let step = self.define("u64", format!("checked_step({step})"));
        let (order, last) =
            if range.inclusive { ("<=", end.clone()) } else { ("<", format!("decltype({end})({end} - 1)")) };
        let (first, left, sign) = match range.reversed {
            true => (&last, format!("u64({index}) - u64({start})"), '-'),
            false => (&start, format!("u64({last}) - u64({index})"), '+'),
        };
        line!(self, "if ({start} {order} {end}) for (auto {index} = {first};;) {{");
        format!("if ({left} < {step}) break; {index} = u64({index}) {sign} {step};")
    }

    fn bind(&mut self, pattern: &Pattern, value: &str) {
        match pattern {
            Pattern::Bind { local, .. } => line!(self, "auto {} = {value};", local_name(self.function, *local)),
            _ => parts(pattern, value).into_iter().for_each(|(part, value)| self.bind(part, &value)),
        }
    }
}

fn parts<'p>(pattern: &'p Pattern, value: &str) -> Vec<(&'p Pattern, String)> {
    match pattern {
        Pattern::Record { fields, .. } => {
            fields.iter().map(|(member, part)| (part, format!("{value}.{}", c_member(member)))).collect()
        }
        Pattern::Array(parts) => {
            parts.iter().enumerate().map(|(k, part)| (part, format!("{value}.items[{k}]"))).collect()
        }
        _ => Vec::new(),
    }
}

/// The condition under which `value` matches.
fn test(pattern: &Pattern, value: &str) -> String {
    let compare = |order: &str, slot: usize| format!("{value} {order} ${slot}");
    let (conditions, joint): (Vec<_>, _) = match pattern {
        Pattern::Constant(slot) => (vec![compare("==", *slot)], ""),
        Pattern::Range { start, end, inclusive } => {
            let end = end.map(|slot| compare(if *inclusive { "<=" } else { "<" }, slot));
            (start.map(|slot| compare(">=", slot)).into_iter().chain(end).collect(), " && ")
        }
        Pattern::Or(cases) => (cases.iter().map(|case| test(case, value)).collect(), " || "),
        _ => (parts(pattern, value).into_iter().map(|(part, value)| test(part, &value)).collect(), " && "),
    };
    if conditions.is_empty() { "true".into() } else { format!("({})", conditions.join(joint)) }
}
