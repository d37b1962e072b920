//! The second stage: checks that a body keeps to the kernel language, resolves its names, and builds its `tree`.
//!
//! Each file adds to `Lowering` the methods for one family of constructs. `Lowering::expression` hands them out.

mod call;
mod chain;
mod closure;
mod control;
mod copies;
mod expression;
mod format;
mod lengths;
mod loops;
mod macros;
mod operator;
mod pattern;
mod rewrite;
mod rounds;
mod state;
mod statement;
mod stream;
mod syntax;
mod team;

use crate::parse::Parameter;
use crate::tree::Function;
use state::Lowering;
use syn::{Block, Ident, Item, Result, Stmt};

/// Lowers a body. `own_name` is the name by which the function could call itself, if it is a free function.
pub fn function(own_name: Option<Ident>, parameters: &[Parameter], mut body: Block) -> Result<Function> {
    let mut lowering = Lowering::new(own_name);
    for parameter in parameters {
        lowering.copies.add_parameter(parameter.value_type());
    }
    let has_team = parameters.first().is_some_and(|first| first.is_team);
    let parameters: Vec<_> =
        parameters.iter().map(|parameter| lowering.declare(&parameter.name, parameter.is_mutable)).collect();
    lowering.teams.team = has_team.then(|| parameters[0].clone());
    let items = take_items(&mut body);
    let body = lowering.block(&body)?;
    let indexed_locals = std::mem::take(&mut lowering.indexed_locals);
    Ok(Function { parameters, facts: lowering.into_facts(), items, body, indexed_locals })
}

/// Takes out the `const` and `use` items. They go around the whole twin, since its C++ needs the constants too.
fn take_items(body: &mut Block) -> Vec<Item> {
    let mut items = Vec::new();
    for statement in std::mem::take(&mut body.stmts) {
        match statement {
            Stmt::Item(item @ (Item::Const(_) | Item::Use(_))) => items.push(item),
            other => body.stmts.push(other),
        }
    }
    items
}
