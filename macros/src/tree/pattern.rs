//! The patterns of `let`, `for` and `match`.

use super::leaves::{Constant, Field, Local};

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
}

/// A name in a pattern.
pub struct Binding {
    pub local: Local,
    pub is_mutable: bool,
}

impl Pattern {
    pub fn binds_names(&self) -> bool {
        match self {
            Self::Binding(_) => true,
            Self::Or(parts) | Self::Array(parts) => parts.iter().any(Self::binds_names),
            Self::Record { fields, .. } => fields.iter().any(|field| field.content.binds_names()),
            Self::Wildcard | Self::Constant(_) | Self::Range { .. } => false,
        }
    }

    /// Whether it binds names to parts of a value.
    pub fn destructures(&self) -> bool {
        self.binds_names() && !matches!(self, Self::Binding(_))
    }
}
