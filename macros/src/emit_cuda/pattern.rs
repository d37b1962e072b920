//! Patterns. C++ has none, so each becomes a condition and a variable for each name.

use super::place::Steadiness;
use super::printer::Printer;
use crate::names::cuda_member;
use crate::tree::{Binding, Pattern};

impl Printer {
    /// Defines the pattern's names for the parts of `value`, which must not change while they are in scope.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: &str) {
        match pattern {
            Pattern::Binding(Binding { local, is_mutable: true }) => self.line(format!("auto {local} = {value};")),
            Pattern::Binding(Binding { local, is_mutable: false }) => {
                self.line(format!("auto&& {local} = {value};"));
                self.steady_locals.insert(local.number, Steadiness::Itself);
            }
            _ => {}
        }
        for part in subpatterns(pattern, value) {
            self.bind(part.pattern, &part.value);
        }
    }
}

/// The condition under which `value` matches.
pub fn condition_of_match(pattern: &Pattern, value: &str) -> String {
    match pattern {
        Pattern::Wildcard | Pattern::Binding(_) => "true".into(),
        Pattern::Constant(constant) => format!("({value} == {})", constant.slot),
        Pattern::Range { start, end, is_inclusive } => {
            let order = if *is_inclusive { "<=" } else { "<" };
            let above_start = start.as_ref().map(|start| format!("{value} >= {}", start.slot));
            let below_end = end.as_ref().map(|end| format!("{value} {order} {}", end.slot));
            all_of(above_start.into_iter().chain(below_end).collect())
        }
        Pattern::Or(cases) => {
            let conditions: Vec<_> = cases.iter().map(|case| condition_of_match(case, value)).collect();
            format!("({})", conditions.join(" || "))
        }
        Pattern::Record { .. } | Pattern::Array(_) => {
            let parts = subpatterns(pattern, value);
            all_of(parts.iter().map(|part| condition_of_match(part.pattern, &part.value)).collect())
        }
    }
}

fn all_of(conditions: Vec<String>) -> String {
    if conditions.is_empty() { "true".into() } else { format!("({})", conditions.join(" && ")) }
}

/// The pattern for a field or an item, and the C++ that names that field or item.
struct Subpattern<'a> {
    pattern: &'a Pattern,
    value: String,
}

fn subpatterns<'a>(pattern: &'a Pattern, value: &str) -> Vec<Subpattern<'a>> {
    match pattern {
        Pattern::Record { fields, .. } => fields
            .iter()
            .map(|field| Subpattern {
                pattern: &field.content,
                value: format!("{value}.{}", cuda_member(&field.member)),
            })
            .collect(),
        Pattern::Array(items) => items
            .iter()
            .enumerate()
            .map(|(position, pattern)| Subpattern { pattern, value: format!("{value}.items[{position}]") })
            .collect(),
        // The cases of an `Or` are patterns for the whole value, and bind no names.
        Pattern::Wildcard | Pattern::Binding(_) | Pattern::Constant(_) | Pattern::Range { .. } | Pattern::Or(_) => {
            Vec::new()
        }
    }
}
