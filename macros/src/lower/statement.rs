//! Blocks and their statements.

use super::expression::is_signed_literal;
use super::rewrite::with_typed_slice;
use super::state::Lowering;
use super::syntax::refuse_cfg;
use crate::parse::refuse;
use crate::tree::{Block, Pattern, Statement};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Pat, Result, Stmt};

impl Lowering {
    pub(super) fn block(&mut self, block: &syn::Block) -> Result<Block> {
        self.in_scope(|lowering| lowering.statements(&block.stmts))
    }

    fn statements(&mut self, statements: &[Stmt]) -> Result<Block> {
        let mut block = Block { statements: Vec::new(), tail: None };
        for (position, statement) in statements.iter().enumerate() {
            if let Some(simpler) = with_typed_slice(statement) {
                for statement in &simpler {
                    block.statements.extend(self.statement(statement)?);
                }
                continue;
            }
            let is_tail = position + 1 == statements.len() && lacks_semicolon(statement);
            match self.statement(statement)? {
                Some(Statement::Expr(tail)) if is_tail => block.tail = Some(Box::new(tail)),
                Some(lowered) => block.statements.push(lowered),
                None => {}
            }
        }
        Ok(block)
    }

    /// Returns `None` for a semicolon that stands alone.
    fn statement(&mut self, statement: &Stmt) -> Result<Option<Statement>> {
        refuse_cfg(&leading_attributes(statement))?;
        Ok(Some(match statement {
            Stmt::Local(local) => self.let_statement(local)?,
            Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty() => return Ok(None),
            Stmt::Expr(expression, _) => Statement::Expr(self.expression(expression)?),
            Stmt::Macro(call) => Statement::Expr(self.macro_call(&call.mac)?),
            Stmt::Item(item) => return refuse(item, "move this item out of the kernel"),
        }))
    }

    fn let_statement(&mut self, statement: &syn::Local) -> Result<Statement> {
        let (pattern, annotation) = match &statement.pat {
            Pat::Type(typed) => (&*typed.pat, Some(typed.ty.clone())),
            untyped => (untyped, None),
        };
        let Some(initializer) = &statement.init else {
            let Pattern::Binding(binding) = self.pattern(pattern)? else {
                return refuse(pattern, "in a kernel, a `let` without a value declares one name");
            };
            let ty = self.add_late_type(&binding.local);
            return Ok(Statement::Declare { binding, annotation, ty });
        };
        // The value comes first, since it cannot see the names that the pattern binds.
        let value = self.operand(&initializer.expr)?;
        if let Some((_else, otherwise)) = &initializer.diverge {
            let otherwise = self.block(&syn::parse2(otherwise.to_token_stream())?)?;
            return Ok(Statement::LetElse { pattern: self.pattern(pattern)?, annotation, value, otherwise });
        }
        let estimate = self.estimate(&initializer.expr);
        let pattern = self.pattern(pattern)?;
        self.add_estimate(&pattern, estimate);
        if let Some(source) = value.root().as_local() {
            self.add_source(&pattern, source);
        }
        if let Pattern::Binding(binding) = &pattern
            && is_signed_literal(&initializer.expr)
        {
            self.copies.add_number(&binding.local);
        }
        Ok(Statement::Let { pattern, annotation, value })
    }
}

fn lacks_semicolon(statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(_, semicolon) => semicolon.is_none(),
        Stmt::Macro(call) => call.semi_token.is_none(),
        Stmt::Local(_) | Stmt::Item(_) => false,
    }
}

/// syn keeps attributes in a different place for each kind of expression, so this parses them again from the tokens.
fn leading_attributes(statement: &Stmt) -> Vec<Attribute> {
    let parser = |input: ParseStream| {
        let attributes = input.call(Attribute::parse_outer)?;
        let _rest: TokenStream = input.parse()?;
        Ok(attributes)
    };
    parser.parse2(statement.to_token_stream()).unwrap_or_default()
}
