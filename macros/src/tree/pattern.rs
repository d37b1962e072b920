//! The patterns of `let`, `for` and `match`.

use super::leaves::{Constant, Field, Local};
use proc_macro2::Span;

pub enum Pattern {
    Wildcard,
    Binding(Binding),
    Constant(Constant),
    Range {
        start: Option<Constant>,
        end: Option<Constant>,
        is_inclusive: bool,
    },
    Or(Vec<Pattern>),
    /// A struct, or a tuple if there is no `path`.
    Record {
        path: Option<syn::Path>,
        fields: Vec<Field<Pattern>>,
    },
    Array(Vec<Pattern>),
    Reference {
        target: Box<Pattern>,
        is_mutable: bool,
        /// Where rustc's errors about the `&` should point.
        span: Span,
    },
}

/// A name in a pattern.
pub struct Binding {
    pub local: Local,
    pub is_mutable: bool,
}

impl Pattern {
    pub fn bindings(&self) -> Vec<&Binding> {
        match self {
            Self::Binding(binding) => vec![binding],
            Self::Or(parts) | Self::Array(parts) => parts.iter().flat_map(Self::bindings).collect(),
            Self::Record { fields, .. } => fields.iter().flat_map(|field| field.content.bindings()).collect(),
            Self::Reference { target, .. } => target.bindings(),
            Self::Wildcard | Self::Constant(_) | Self::Range { .. } => Vec::new(),
        }
    }

    pub fn binds_names(&self) -> bool {
        !self.bindings().is_empty()
    }
}
