//! Rows that stay in their planes on a GPU, so that an index at run time costs one load or store.
//!
//! A kernel's element gets its origin from [`lend_row`]. A function that reads a row of a view has a second form, which
//! returns where the row is stored and loads nothing.
//!
//! A function has that form if it is marked `#[returns_row_if(..)]`, or if all that it returns is the result of a
//! function that has it. So `View::get` has one, and so has a user's helper that ends in `view.get(i)`. A body asks for it
//! with the hole `$?n`. macros/src/emit_cuda/origin.rs says why.

use super::access::{Access, EVERY_PROPERTY};
use super::aggregate::Aggregate;
use super::emitter::Emitter;
use super::raw::Rows;
use super::reflect::{Call, Reflect};
use std::any::TypeId;
use std::collections::HashMap;

/// Lends the copy of a row to an element kernel, and tells a GPU's where the row is stored. That kernel may then write
/// some properties there, and sets their bits in its last argument, for `Rows::store_back`.
///
/// It is written by hand, since its result has another type in C++.
#[allow(non_camel_case_types)]
pub(crate) struct lend_row {}

impl lend_row {
    /// The twin.
    #[inline(always)]
    pub fn as_helper<'a, A: Aggregate>(_: &Rows<A>, _: usize, copy: &'a mut A, _: &mut u64) -> Call<&'a mut A, Self> {
        Call::of(copy)
    }
}

impl Reflect for lend_row {
    fn emit(_: &mut Emitter) -> String {
        "corpuscle::lend_row".into()
    }

    #[inline(always)]
    fn access(_: usize, _: TypeId) -> Access {
        Access::NONE.write(EVERY_PROPERTY)
    }
}

/// How the macros end every body.
const FINAL_RETURN: &str = "return {};\n";

struct StoredForm {
    /// Its C++, until a body asks for it.
    definition: String,
    /// The function whose stored form it calls.
    callee: Option<String>,
}

/// The stored forms of the functions so far, by the names of those.
#[derive(Default)]
pub(super) struct StoredForms(HashMap<String, StoredForm>);

impl StoredForms {
    /// Adds that of a function whose parameters are some `Rows` and an index, and whose result is that row.
    pub fn add_reader(&mut self, name: &str, output: &str) {
        let body = format!("return corpuscle::leave_row<{output}>(rows.target->m_columns, index);");
        let definition =
            format!("template <class Rows> INLINE auto {name}_stored(Rows rows, u64 index) {{ {body} }}\n");
        self.0.insert(name.into(), StoredForm { definition, callee: None });
    }

    /// Adds that of any other function, if it has one.
    pub fn add_caller(&mut self, name: &str, parameters: &str, body: &str) {
        let Some(body) = body.strip_suffix(FINAL_RETURN) else { return };
        let mut results = body.lines().filter_map(|line| line.strip_prefix("return "));
        let (Some(result), None) = (results.next(), results.next()) else { return };
        let Some((callee, _)) = result.split_once('(').filter(|(callee, _)| self.0.contains_key(*callee)) else {
            return;
        };
        let body = body.replace(&format!("return {callee}("), &format!("return {callee}_stored("));
        let definition = format!("INLINE auto {name}_stored({parameters}) {{\n{body}__builtin_unreachable();\n}}\n");
        self.0.insert(name.into(), StoredForm { definition, callee: Some(callee.into()) });
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Defines a function's stored form if that is still to do, and returns its name. Without one, it returns `None`.
    pub fn define(&mut self, name: &str, source: &mut String) -> Option<String> {
        let form = self.0.get_mut(name)?;
        let definition = std::mem::take(&mut form.definition);
        if let Some(callee) = form.callee.take() {
            self.define(&callee, source);
        }
        *source += &definition;
        Some(format!("{name}_stored"))
    }
}
