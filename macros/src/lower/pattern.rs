//! The patterns of `let`, `for` and `match`.

use super::{Lowering, is_capitalised, refuse};
use crate::ir::Pattern;
use syn::{Member, Pat, Result};

impl Lowering {
    /// Lowers a pattern and brings its names into scope.
    pub(super) fn pattern(&mut self, pattern: &Pat) -> Result<Pattern> {
        Ok(match pattern {
            Pat::Wild(_) => Pattern::Wild,
            Pat::Paren(inner) => self.pattern(&inner.pat)?,
            Pat::Ident(name) if name.by_ref.is_some() || name.subpat.is_some() => {
                return refuse(name, "`ref` and `@` cannot be used in a kernel: bind a plain name");
            }
            Pat::Ident(name) if is_capitalised(&name.ident) => Pattern::Constant(self.constant(name)),
            Pat::Ident(name) => {
                let local = self.locals.len();
                self.locals.push(name.ident.clone());
                self.visible.push(local);
                Pattern::Bind { local, mutable: name.mutability.is_some() }
            }
            Pat::Lit(_) | Pat::Path(_) => Pattern::Constant(self.constant(pattern)),
            Pat::Range(range) => Pattern::Range {
                start: range.start.as_ref().map(|start| self.constant(start)),
                end: range.end.as_ref().map(|end| self.constant(end)),
                inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
            },
            Pat::Or(choice) => match Pattern::Or(self.patterns(&choice.cases)?) {
                lowered if lowered.binds() => {
                    return refuse(choice, "in a kernel, patterns joined by `|` cannot bind names");
                }
                lowered => lowered,
            },
            Pat::Tuple(tuple) => self.positional_pattern(None, &tuple.elems)?,
            Pat::TupleStruct(record) => self.positional_pattern(Some(record.path.clone()), &record.elems)?,
            Pat::Struct(record) => {
                let fields = record.fields.iter().map(|field| Ok((field.member.clone(), self.pattern(&field.pat)?)));
                Pattern::Record { path: Some(record.path.clone()), fields: fields.collect::<Result<_>>()? }
            }
            Pat::Slice(array) => Pattern::Array(self.patterns(&array.elems)?),
            Pat::Rest(_) => return refuse(pattern, "in a kernel, write `_` for each element in place of `..`"),
            other => return refuse(other, "this kind of pattern cannot be used in a kernel"),
        })
    }

    fn patterns<'a>(&mut self, patterns: impl IntoIterator<Item = &'a Pat>) -> Result<Vec<Pattern>> {
        patterns.into_iter().map(|pattern| self.pattern(pattern)).collect()
    }

    fn positional_pattern<'a>(
        &mut self,
        path: Option<syn::Path>,
        parts: impl IntoIterator<Item = &'a Pat>,
    ) -> Result<Pattern> {
        Ok(Pattern::Record { path, fields: (0..).map(Member::from).zip(self.patterns(parts)?).collect() })
    }
}
