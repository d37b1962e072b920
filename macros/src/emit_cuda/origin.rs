//! Where in a container's planes a value has come from.
//!
//! `view.get(i)[k]` would put the whole array in local memory, if `k` is known only at run time. So beside such a value
//! the C++ keeps its *origin*, and follows it through fields, indices and `let`s. The item is then loaded from its own
//! plane, and the compiler drops the loads that nothing uses any more.
//!
//! A macro cannot tell a view's `get` from another call. cuda/stored.cuh gives any other value the origin `nowhere`.

use super::element::selector_of;
use super::expression::Form;
use super::printer::Printer;
use crate::names::cuda_member;
use crate::tree::{Binding, Expr, Pattern};
use syn::Member;

impl Printer {
    /// Whether a pattern has a name that never changes, and in which something is indexed at run time.
    pub(super) fn binds_indexed_local(&self, pattern: &Pattern) -> bool {
        let is_indexed = |name: &&Binding| !name.is_mutable && self.indexed_locals.contains(&name.local.number);
        pattern.bindings().iter().any(is_indexed)
    }

    /// Does what `evaluate` does, and also returns the value's origin if it may have one.
    pub(super) fn evaluate_with_origin(&mut self, expression: &Expr) -> (String, Option<String>) {
        if expression.is_place() {
            return self.read_with_origin(expression);
        }
        let Some(call) = expression.as_call() else { return (self.evaluate(expression), None) };
        let call = self.call(call, Form::Stored);
        let result = self.define("auto", call);
        let value = self.define("auto&&", format!("corpuscle::value_of({result})"));
        (value, Some(format!("corpuscle::origin_of({result})")))
    }

    /// Gives the names in a pattern their parts of an origin.
    pub(super) fn bind_origin(&mut self, pattern: &Pattern, origin: &str) {
        match pattern {
            Pattern::Binding(Binding { local, is_mutable: false }) => {
                let variable = self.define("auto", origin);
                self.origins.insert(local.number, variable);
            }
            Pattern::Record { fields, .. } => {
                for field in fields {
                    self.bind_origin(&field.content, &origin_of_field(origin, &field.member));
                }
            }
            _ => {}
        }
    }
}

pub fn origin_of_field(origin: &str, member: &Member) -> String {
    format!("corpuscle::origin_of_field({origin}, {})", selector_of(&cuda_member(member)))
}
