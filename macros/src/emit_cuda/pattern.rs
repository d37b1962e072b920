//! Patterns. C++ has none, so each becomes a condition and a variable for each name.

use super::place::Steadiness;
use super::printer::Printer;
use crate::names::cuda_member;
use crate::tree::{Binding, Pattern};

/// What a pattern, or a part of one, is matched against.
struct Subject {
    /// The C++ that names it.
    place: String,
    /// A constant expression of C++: whether Rust has looked through a reference on the way here, and so binds
    /// references. It is `None` where that cannot be.
    is_borrowed: Option<String>,
    /// Whether it lies behind a `&` in the pattern or may lie in a slice, where it may change later.
    may_change: bool,
}

impl Subject {
    fn whole(value: &str) -> Self {
        Self { place: value.into(), is_borrowed: None, may_change: false }
    }

    /// `selector` names a field or an item.
    fn part(&self, selector: &str) -> Self {
        let Self { place, is_borrowed, may_change } = self;
        let mut is_borrowed_now = format!("corpuscle::is_borrow<decltype({place})>");
        if let Some(before) = is_borrowed {
            is_borrowed_now += &format!(" || {before}");
        }
        Self { place: format!("base({place}).{selector}"), is_borrowed: Some(is_borrowed_now), may_change: *may_change }
    }
}

impl Printer {
    /// Defines the pattern's names for the parts of `value`, which must not change while they are in scope.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: &str) {
        self.bind_subject(pattern, &Subject::whole(value));
    }

    fn bind_subject(&mut self, pattern: &Pattern, subject: &Subject) {
        let Subject { place, is_borrowed, may_change } = subject;
        match pattern {
            Pattern::Binding(Binding { local, is_mutable: true }) => self.line(format!("auto {local} = {place};")),
            Pattern::Binding(Binding { local, is_mutable: false }) => {
                let ty = if *may_change { "auto" } else { "auto&&" };
                self.line(match is_borrowed {
                    Some(is_borrowed) => format!("{ty} {local} = corpuscle::borrow_if<({is_borrowed})>({place});"),
                    None => format!("{ty} {local} = {place};"),
                });
                self.steady_locals.insert(local.number, Steadiness::Itself);
            }
            _ => {}
        }
        for (pattern, part) in subpatterns(pattern, subject) {
            self.bind_subject(pattern, &part);
        }
    }
}

/// The condition under which `value` matches.
pub fn condition_of_match(pattern: &Pattern, value: &str) -> String {
    condition(pattern, &Subject::whole(value))
}

fn condition(pattern: &Pattern, subject: &Subject) -> String {
    let value = format!("base({})", subject.place);
    let mut conditions = Vec::new();
    match pattern {
        Pattern::Wildcard | Pattern::Binding(_) | Pattern::Reference { .. } | Pattern::Record { path: None, .. } => {}
        Pattern::Constant(constant) => conditions.push(format!("{value} == {}", constant.slot)),
        Pattern::Range { start, end, is_inclusive } => {
            let order = if *is_inclusive { "<=" } else { "<" };
            conditions.extend(start.as_ref().map(|start| format!("{value} >= {}", start.slot)));
            conditions.extend(end.as_ref().map(|end| format!("{value} {order} {}", end.slot)));
        }
        Pattern::Or(cases) => {
            let cases: Vec<_> = cases.iter().map(|case| condition(case, subject)).collect();
            conditions.push(cases.join(" || "));
        }
        // It may be a `Some`.
        Pattern::Record { path: Some(_), .. } => conditions.push(format!("corpuscle::has_fields({value})")),
        // It may be matched against a slice.
        Pattern::Array(items) => conditions.push(format!("length({value}) == {}", items.len())),
    }
    conditions.extend(subpatterns(pattern, subject).iter().map(|(pattern, part)| condition(pattern, part)));
    if conditions.is_empty() { "true".into() } else { format!("({})", conditions.join(" && ")) }
}

/// The patterns for the fields, the items or the target, each with what it is matched against.
fn subpatterns<'a>(pattern: &'a Pattern, subject: &Subject) -> Vec<(&'a Pattern, Subject)> {
    match pattern {
        Pattern::Record { fields, .. } => {
            fields.iter().map(|field| (&field.content, subject.part(&cuda_member(&field.member)))).collect()
        }
        Pattern::Array(items) => {
            // The subject may be a slice, whose items are not copied with it.
            let item = |k: usize| Subject { may_change: true, ..subject.part(&format!("items[{k}]")) };
            items.iter().enumerate().map(|(k, pattern)| (pattern, item(k))).collect()
        }
        Pattern::Reference { target, .. } => {
            let place = format!("(*{}.target)", subject.place);
            vec![(target, Subject { place, is_borrowed: None, may_change: true })]
        }
        // The cases of an `Or` are patterns for the whole value, and bind no names.
        Pattern::Wildcard | Pattern::Binding(_) | Pattern::Constant(_) | Pattern::Range { .. } | Pattern::Or(_) => {
            Vec::new()
        }
    }
}
