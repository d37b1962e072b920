//! The kernel language as a tree, with every name and jump resolved. `lower` builds it, and the later stages read it.

mod expression;
mod leaves;
mod operator;
mod pattern;

pub use expression::{
    Arm, Block, BlockPrefix, Control, Expr, Kind, LoopHeader, Mapping, MappingSource, Place, Range, Statement, Value,
};
pub use leaves::{Constant, Copies, Fact, Field, Label, Local, Rounds, Slot, Unroll};
pub use operator::Operator;
pub use pattern::{Binding, Pattern};

use std::collections::HashSet;

pub struct Function {
    pub parameters: Vec<Local>,
    /// What each slot stands for, in the order of their numbers.
    pub facts: Vec<Fact>,
    /// The `const` and `use` items at the top level of the body.
    pub items: Vec<syn::Item>,
    pub body: Block,
    /// The numbers of the locals in which something is indexed at run time, also by way of another `let`.
    pub indexed_locals: HashSet<usize>,
}
