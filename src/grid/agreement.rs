//! How the collectives of grids start, so that they fail on all ranks or on none.

use super::mesh::Mesh;
use crate::context::Context;
use crate::error::Result;

/// Makes a local check of a collective's arguments fail on every rank, at no cost if it passes.
///
/// A rank that passes must go straight on to an all-reduce. One that fails joins that with its error, which wins
/// whatever the operation of the others is.
pub(super) fn fail_together(context: &Context, operation: &str, check: Result<()>) -> Result<()> {
    if check.is_ok() { check } else { context.comm.all_reduce(operation, check) }
}

/// The name of the collective that makes a grid. Ranks compare names, so they find out if their meshes differ.
pub(super) fn name_of_creation<const D: usize>(context: &Context, constructor: &str, mesh: &Mesh<D>) -> String {
    if context.ranks() > 1 { format!("`{constructor}` of {mesh:?}") } else { String::new() }
}
