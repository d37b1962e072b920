//! Checks that a body keeps to the kernel language, and resolves its names.

mod control;
mod expression;
mod messages;
mod pattern;

use crate::ir::{Block, Expr, Fact, Function, Kind, Label, LocalId, Pattern, Slot, Statement};
use quote::ToTokens;
use std::collections::HashMap;
use syn::{Error, Ident, Result, Stmt};

pub struct Lowering {
    /// The name of a free function, which its body must not call.
    own_name: Option<Ident>,
    locals: Vec<Ident>,
    visible: Vec<LocalId>,
    /// Locals declared without a value, whose assignments reveal their type.
    deferred: HashMap<LocalId, Slot>,
    facts: Vec<Fact>,
    targets: Vec<Target>,
    labels: usize,
}

struct Target {
    name: Option<Ident>,
    is_loop: bool,
    label: Label,
}

pub fn function(own_name: Option<Ident>, parameters: Vec<Ident>, body: &syn::Block) -> Result<Function> {
    let mut lowering = Lowering {
        own_name,
        visible: (0..parameters.len()).collect(),
        locals: parameters,
        deferred: HashMap::new(),
        facts: Vec::new(),
        targets: Vec::new(),
        labels: 0,
    };
    let mut items = Vec::new();
    let mut body = body.clone();
    body.stmts.retain(|statement| match statement {
        Stmt::Item(item @ (syn::Item::Const(_) | syn::Item::Use(_))) => {
            items.push(item.clone());
            false
        }
        _ => true,
    });
    let body = lowering.block(&body)?;
    Ok(Function { locals: lowering.locals, facts: lowering.facts, items, body })
}

fn refuse<T>(at: impl ToTokens, message: &str) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

fn is_capitalised(name: &Ident) -> bool {
    name.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

/// The twin is one body for all back ends, so nothing in it may be configured away.
fn refuse_cfg(attributes: &[syn::Attribute]) -> Result<()> {
    match attributes.iter().find(|attribute| attribute.path().is_ident("cfg")) {
        Some(attribute) => refuse(attribute, "`#[cfg]` cannot be used inside a kernel: put it on a helper or a const"),
        None => Ok(()),
    }
}

impl Lowering {
    fn slot(&mut self, fact: Fact) -> Slot {
        self.facts.push(fact);
        self.facts.len() - 1
    }

    fn constant(&mut self, tokens: impl ToTokens) -> Slot {
        self.slot(Fact::Constant(tokens.into_token_stream()))
    }

    fn find(&self, name: &Ident) -> Option<LocalId> {
        self.visible.iter().rev().copied().find(|&local| self.locals[local] == *name)
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.visible.len();
        let lowered = lower(self);
        self.visible.truncate(outer);
        lowered
    }

    fn block(&mut self, block: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            let mut lowered = Block { statements: Vec::new(), tail: None };
            for (position, statement) in block.stmts.iter().enumerate() {
                if let Ok(attributes) = leading_attributes(statement) {
                    refuse_cfg(&attributes)?;
                }
                match statement {
                    Stmt::Local(local) => lowered.statements.push(this.binding(local)?),
                    Stmt::Expr(syn::Expr::Verbatim(nothing), _) if nothing.is_empty() => {}
                    Stmt::Expr(tail, None) if position + 1 == block.stmts.len() => {
                        lowered.tail = Some(Box::new(this.expression(tail)?));
                    }
                    Stmt::Expr(expression, _) => lowered.statements.push(Statement::Expr(this.expression(expression)?)),
                    Stmt::Macro(call) if call.semi_token.is_none() && position + 1 == block.stmts.len() => {
                        lowered.tail = Some(Box::new(this.macro_call(&call.mac)?));
                    }
                    Stmt::Macro(call) => lowered.statements.push(Statement::Expr(this.macro_call(&call.mac)?)),
                    Stmt::Item(item) => return refuse(item, "move this item out of the kernel"),
                }
            }
            Ok(lowered)
        })
    }

    fn binding(&mut self, local: &syn::Local) -> Result<Statement> {
        let (pattern, annotation) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some(typed.ty.clone())),
            other => (other, None),
        };
        let Some(initial) = &local.init else {
            let lowered = self.pattern(pattern)?;
            let Pattern::Bind { local, .. } = lowered else {
                return refuse(pattern, "in a kernel, a `let` without a value declares one name");
            };
            let slot = self.slot(Fact::Type);
            self.deferred.insert(local, slot);
            return Ok(Statement::Declare { pattern: lowered, annotation, slot });
        };
        if let Some((keyword, _)) = &initial.diverge {
            return refuse(keyword, "`let ... else` cannot be used in a kernel: write a `match`");
        }
        let value = self.value(&initial.expr)?;
        Ok(Statement::Let { pattern: self.pattern(pattern)?, annotation, value })
    }

    /// Lowers an expression whose value is used.
    fn value(&mut self, expression: &syn::Expr) -> Result<Expr> {
        let lowered = self.expression(expression)?;
        let span = lowered.span;
        match lowered.kind {
            Kind::Block { .. } | Kind::If { .. } | Kind::Match { .. } | Kind::Loop { .. } => {
                Ok(Expr { kind: Kind::Typed(Box::new(lowered), self.slot(Fact::Type)), span })
            }
            Kind::Break(..) | Kind::Continue(_) | Kind::Return(_) => {
                refuse(expression, "in a kernel, write this jump as a statement of its own")
            }
            _ => Ok(lowered),
        }
    }

    fn boxed(&mut self, expression: &syn::Expr) -> Result<Box<Expr>> {
        self.value(expression).map(Box::new)
    }

    fn values<'a>(&mut self, expressions: impl IntoIterator<Item = &'a syn::Expr>) -> Result<Vec<Expr>> {
        expressions.into_iter().map(|expression| self.value(expression)).collect()
    }

    fn macro_call(&mut self, call: &syn::Macro) -> Result<Expr> {
        self.expression(&messages::expand(call)?)
    }
}

fn leading_attributes(node: impl ToTokens) -> Result<Vec<syn::Attribute>> {
    let parser = |input: syn::parse::ParseStream| {
        let attributes = input.call(syn::Attribute::parse_outer)?;
        input.parse::<proc_macro2::TokenStream>()?;
        Ok(attributes)
    };
    syn::parse::Parser::parse2(parser, node.into_token_stream())
}
