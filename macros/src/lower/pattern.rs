//! The patterns of `let`, `for` and `match`.

use super::state::Lowering;
use super::syntax::{hidden_at, is_capitalised};
use crate::names::runtime;
use crate::parse::refuse;
use crate::tree::{Binding, Field, Pattern};
use quote::{ToTokens, quote};
use syn::{Pat, RangeLimits, Result};

impl Lowering {
    /// Lowers a pattern and brings its names into scope.
    pub(super) fn pattern(&mut self, pattern: &Pat) -> Result<Pattern> {
        match pattern {
            Pat::Wild(_) => Ok(Pattern::Wildcard),
            Pat::Paren(inner) => self.pattern(&inner.pat),
            Pat::Ident(name) => self.name_pattern(name),
            Pat::Lit(_) | Pat::Path(_) => Ok(self.constant_pattern(pattern)),
            Pat::Reference(reference) => Ok(Pattern::Reference {
                target: Box::new(self.pattern(&reference.pat)?),
                is_mutable: reference.mutability.is_some(),
                span: hidden_at(&reference.and_token),
            }),
            Pat::Range(range) => Ok(self.range_pattern(range)),
            Pat::Or(choice) => self.or_pattern(choice),
            Pat::Tuple(tuple) => self.numbered_pattern(None, &tuple.elems),
            Pat::TupleStruct(record) => self.numbered_pattern(Some(record.path.clone()), &record.elems),
            Pat::Struct(record) => self.named_pattern(record),
            Pat::Slice(array) => Ok(Pattern::Array(self.patterns(&array.elems)?)),
            Pat::Rest(_) => refuse(pattern, "in a kernel, write `_` for each element in place of `..`"),
            _ => refuse(pattern, "this kind of pattern cannot be used in a kernel"),
        }
    }

    fn patterns<'a>(&mut self, patterns: impl IntoIterator<Item = &'a Pat>) -> Result<Vec<Pattern>> {
        patterns.into_iter().map(|pattern| self.pattern(pattern)).collect()
    }

    fn name_pattern(&mut self, name: &syn::PatIdent) -> Result<Pattern> {
        if name.by_ref.is_some() || name.subpat.is_some() {
            return refuse(
                name,
                "`ref` and `@` cannot be used in a kernel: bind a plain name, and match on `&value` or `&mut value`",
            );
        }
        if is_capitalised(&name.ident) {
            return Ok(self.constant_pattern(name));
        }
        let is_mutable = name.mutability.is_some();
        Ok(Pattern::Binding(Binding { local: self.declare(&name.ident, is_mutable), is_mutable }))
    }

    fn constant_pattern(&mut self, constant: &impl ToTokens) -> Pattern {
        let tokens = constant.to_token_stream();
        let spelling = tokens.to_string().replace(' ', "");
        // Outside of its pattern, nothing tells what `None` is an `Option` of.
        if spelling == "None" || spelling.ends_with("Option::None") {
            let runtime = runtime();
            let value = quote!(#runtime::none_pattern(#tokens));
            return Pattern::Constant(self.constant_with_value(tokens, value));
        }
        Pattern::Constant(self.constant(tokens))
    }

    fn range_pattern(&mut self, range: &syn::PatRange) -> Pattern {
        Pattern::Range {
            start: range.start.as_ref().map(|start| self.constant(start)),
            end: range.end.as_ref().map(|end| self.constant(end)),
            is_inclusive: matches!(range.limits, RangeLimits::Closed(_)),
        }
    }

    fn or_pattern(&mut self, choice: &syn::PatOr) -> Result<Pattern> {
        let pattern = Pattern::Or(self.patterns(&choice.cases)?);
        if pattern.binds_names() {
            return refuse(choice, "in a kernel, patterns joined by `|` cannot bind names");
        }
        Ok(pattern)
    }

    /// A tuple, or with a path a tuple struct.
    fn numbered_pattern<'a>(
        &mut self,
        path: Option<syn::Path>,
        parts: impl IntoIterator<Item = &'a Pat>,
    ) -> Result<Pattern> {
        Ok(Pattern::Record { path, fields: Field::numbered(self.patterns(parts)?) })
    }

    fn named_pattern(&mut self, record: &syn::PatStruct) -> Result<Pattern> {
        let mut fields = Vec::new();
        for field in &record.fields {
            fields.push(Field { member: field.member.clone(), content: self.pattern(&field.pat)? });
        }
        Ok(Pattern::Record { path: Some(record.path.clone()), fields })
    }
}
