//! Grids in a checkpoint.
//!
//! A block of a dense grid is a box of points, so a rank reads just the blocks that overlap its own box. A sparse grid
//! is stored as a list of its points, which any rank may read and then send to their owners.

use super::Checkpoint;
use super::blocks::{BlockReader, PartFile, RowCopy, rows_per_block};
use super::containers::{Storable, Stored, load_share};
use super::geometry::{StoredMesh, per_axis};
use super::manifest::{Block, Item, ItemKind, StoredCondition};
use crate::backend::Side;
use crate::context::Context;
use crate::error::{Result, error, require};
use crate::grid::{Extent, Face, FaceRule, Grid, SparseGrid, Strides, lines, overlap, volume};
use crate::kernel::aggregate::Aggregate;
use crate::parallel::Merge;
use crate::storage::Table;
use std::ops::Range;

/// The bytes of a table of flat columns and at most one row, such as a boundary value or a background.
fn value_bytes(table: &mut Table) -> Result<Vec<u8>> {
    table.read(Side::Host, !0)?;
    let planes = table.columns.iter().flat_map(|column| column.host_bytes());
    Ok(planes.flat_map(|plane| plane.bytes).copied().collect())
}

/// The reverse of `value_bytes`.
fn set_value(table: &mut Table, column_order: &[usize], bytes: &[u8]) -> Result<()> {
    let rows = table.len();
    table.write_on_host(!0, &(0..rows))?;
    BlockReader { bytes, rows }.unpack(table, column_order, &[RowCopy { in_block: 0..rows, first_in_table: 0 }])?;
    table.read(Side::Device, !0)
}

/// The rows of each line of a box along its first axis, in a table with these strides.
fn rows_of_lines<const D: usize>(extent: &Extent<D>, strides: &Strides<D>) -> Vec<Range<usize>> {
    let length = extent[0].clone().count();
    lines(extent).map(|index| strides.row(index)).map(|first| first..first + length).collect()
}

/// Halves a box across its last axis that is longer than 1, until no box has more than `most_points`.
fn split<const D: usize>(extent: Extent<D>, most_points: usize, boxes: &mut Vec<Extent<D>>) {
    if volume(&extent) == 0 {
        return;
    }
    match (0..D).rfind(|&axis| extent[axis].end - extent[axis].start > 1) {
        Some(axis) if volume(&extent) > most_points => {
            let middle = extent[axis].start.midpoint(extent[axis].end);
            let mut lower = extent.clone();
            lower[axis].end = middle;
            let mut upper = extent;
            upper[axis].start = middle;
            split(lower, most_points, boxes);
            split(upper, most_points, boxes);
        }
        _ => boxes.push(extent),
    }
}

impl StoredCondition {
    fn of(rule: &FaceRule) -> Self {
        Self {
            property: rule.column,
            axis: rule.face.axis(),
            is_high: matches!(rule.face, Face::High(_)),
            is_gradient: rule.is_gradient,
            components: rule.components.clone(),
        }
    }

    fn rule(&self, column_order: &[usize]) -> Result<FaceRule> {
        let column = column_order.get(self.property).ok_or_else(|| error!(Input, "a condition is of no property"))?;
        let face = if self.is_high { Face::High(self.axis) } else { Face::Low(self.axis) };
        Ok(FaceRule { column: *column, face, is_gradient: self.is_gradient, components: self.components.clone() })
    }
}

/// An all-reduce through a grid's own context fails if the ranks have brought different grids.
fn check_same_grid(context_of_grid: &Context) -> Result<()> {
    context_of_grid.comm.all_reduce("the writing of a grid", Ok(()))
}

impl<A: Aggregate, const D: usize> Storable for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Stored for Grid<A, D> {
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item> {
        let field = &mut *self.field;
        check_same_grid(&field.context)?;
        field.table.read(Side::Host, !0)?;
        context.wait()?;
        let mut boundary_values = Vec::new();
        for boundary in &mut field.boundaries {
            boundary_values.push(value_bytes(&mut boundary.value)?);
        }
        let columns = &field.table.columns;
        let mut boxes = Vec::new();
        split(field.patch.own.clone(), rows_per_block(columns), &mut boxes);
        let mut blocks = Vec::new();
        for extent in boxes {
            let block = part.write_runs(columns, &rows_of_lines(&extent, &field.patch.strides))?;
            blocks.push(Block { ranges: extent.into(), ..block });
        }
        let conditions = field.faces.iter().map(StoredCondition::of).collect();
        let kind = ItemKind::Grid { mesh: StoredMesh::of(&field.mesh), boundary_values, conditions };
        Ok(Item::unnamed(kind, A::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::Grid { mesh, boundary_values, conditions } = &item.kind else { return Err(item.is_not("grid")) };
        let column_order = item.column_order(A::PROPERTIES)?;
        let mesh = mesh.mesh::<D>()?;
        mesh.check()?;
        // This comes before the grid takes any memory.
        let whole = mesh.shape.map(|len| 0..len as i64);
        let points = volume(&whole);
        let stored_bytes: u64 = item.blocks.iter().map(|block| block.bytes).sum();
        require!(
            points as u128 * A::BYTES as u128 == stored_bytes.into(),
            "its blocks do not hold its {points} points"
        );

        let mut grid = Self::new(&checkpoint.context, mesh)?;
        let field = &mut *grid.field;
        field.table.write_on_host(!0, &(0..field.patch.rows))?;
        let mut bytes = Vec::new();
        let mut filled = 0;
        for block in &item.blocks {
            let extent: Extent<D> = per_axis(&block.ranges)?;
            let fits = overlap(&extent, &whole) == extent && volume(&extent) == block.rows;
            require!(fits, "a block does not fit the grid");
            let wanted = overlap(&extent, &field.patch.own);
            if volume(&wanted) == 0 {
                continue;
            }
            let in_block = rows_of_lines(&wanted, &Strides::dense(&extent));
            let in_table = rows_of_lines(&wanted, &field.patch.strides);
            let copy = |(in_block, in_table): (_, Range<usize>)| RowCopy { in_block, first_in_table: in_table.start };
            let copies: Vec<_> = in_block.into_iter().zip(in_table).map(copy).collect();
            checkpoint.read(block, &mut bytes)?;
            BlockReader { bytes: &bytes, rows: block.rows }.unpack(&mut field.table, &column_order, &copies)?;
            filled += volume(&wanted);
        }
        require!(filled == volume(&field.patch.own), "its blocks do not cover the grid");
        for (boundary, bytes) in field.boundaries.iter_mut().zip(per_axis::<_, D>(boundary_values)?) {
            set_value(&mut boundary.value, &column_order, &bytes)?;
        }
        for condition in conditions {
            field.set_face_rule(condition.rule(&column_order)?)?;
        }
        Ok(grid)
    }
}

impl<A: Aggregate, const D: usize> Storable for SparseGrid<A, D> {}

impl<A: Aggregate, const D: usize> Stored for SparseGrid<A, D> {
    fn save(&mut self, _: &Context, part: &mut PartFile) -> Result<Item> {
        check_same_grid(&self.field.context)?;
        let mut points = self.field.entries()?;
        let background = value_bytes(&mut self.field.background)?;
        points.read(Side::Host, !0)?;
        let blocks = part.write_rows(&points.columns, points.len())?;
        let kind = ItemKind::SparseGrid { mesh: StoredMesh::of(self.mesh()), background };
        Ok(Item::unnamed(kind, A::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::SparseGrid { mesh, background } = &item.kind else { return Err(item.is_not("sparse grid")) };
        let mut column_order = item.column_order(A::PROPERTIES)?;
        let set_background = |table: &mut Table| set_value(table, &column_order, background);
        let mut grid = Self::with_background(&checkpoint.context, mesh.mesh()?, set_background)?;
        // A point's number in the mesh follows its properties.
        column_order.push(A::PROPERTIES.len());
        let mut points = grid.field.no_entries();
        let loaded = load_share(checkpoint, item, &mut points, &column_order);
        // It is collective, so a rank that has failed must call it too.
        grid.field.absorb(Merge::Replace, loaded.map(|()| points))?;
        Ok(grid)
    }
}
