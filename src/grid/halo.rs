//! Which rows fill a dense grid's halo, and which fill its box after a new decomposition.

use super::block::{Block, Extent, indices, shell, volume};
use super::{Field, Mesh};
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::domain::Decomposition;
use crate::routing::{GhostQuery, Plan, RowRequest, Transit};
use crate::storage::{Buffer, ColumnMask, RowMap, RowMoves, Table, copy_between};
use crate::{Context, Result};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

/// The user's kernel for the halo beyond one axis, with the columns that it reads and those that it writes.
pub(super) struct Rule<const D: usize> {
    pub reads: ColumnMask,
    pub writes: ColumnMask,
    pub apply: Box<Apply<D>>,
}

type Apply<const D: usize> = dyn Fn((&mut Table, &Block<D>, &Mesh<D>), &Extent<D>) -> Result<()> + Send + Sync;

/// What lies beyond one axis.
pub(crate) struct Boundary<const D: usize> {
    /// Its one row is the value of an open axis.
    pub value: Table,
    /// What `set_boundary_value` was last given, for the ranks to compare.
    pub(super) value_bytes: Vec<u8>,
    pub(super) rule: Option<Rule<D>>,
    /// The rows that take that value.
    pub rows: Buffer<u32>,
}

/// Collective: the plan that fetches each wanted point, given with the row that it is for, from its owner.
pub(super) fn fetch<const D: usize>(
    context: &Context,
    mesh: &Mesh<D>,
    owners: &Decomposition,
    wanted: impl Iterator<Item = ([i64; D], usize)>,
) -> Result<Plan> {
    let (mut blocks, mut requests, mut last) =
        (HashMap::new(), HashMap::<_, RowRequest>::new(), None::<(usize, Block<D>)>);
    let listed = wanted.into_iter().try_for_each(|(index, target)| {
        let (owner, block) = match last.take() {
            Some(known) if (0..D).all(|axis| known.1.own[axis].contains(&index[axis])) => known,
            _ => match blocks.entry(owners.owner(mesh.placing().coordinate(index))) {
                Entry::Occupied(known) => (*known.key(), Block::clone(known.get())),
                Entry::Vacant(new) => {
                    (*new.key(), Block::of(mesh, owners, *new.key()).map(|block| new.insert(block).clone())?)
                }
            },
        };
        requests.entry(owner).or_default().push(block.strides.row(index), target);
        last = Some((owner, block));
        Ok(())
    });
    Plan::from_requests(context, listed.map(|()| requests))
}

impl<const D: usize> Field<D> {
    /// Collective: copies of these columns of the points that a larger box has beyond the rank's own, with their indices.
    pub(crate) fn fetch_around(
        &mut self,
        operation: &str,
        outer: &Extent<D>,
        mask: ColumnMask,
    ) -> Result<(Table, Vec<[i64; D]>)> {
        let (context, own) = (&self.context, &self.block.own);
        let around: Vec<_> = shell(outer, own).flat_map(|slab| indices(&slab)).filter(|_| volume(own) > 0).collect();
        let ready = self.table.read(Side::Device, mask).and(context.wait());
        let copies = ready
            .and_then(|()| super::zeros(context, self.table.columns.iter().map(|column| column.info), around.len()));
        let mut copies = context.comm.share_fate(operation, copies)?;
        context.comm.check_same(operation, "the properties that they write", mask)?;
        let mut plan = fetch(context, &self.mesh, &self.decomposition, around.iter().copied().zip(0..))?;
        let fetched =
            copies.launch(0, mask, 0..around.len(), |copies| plan.send(context, Some(&self.table), copies, mask));
        context.comm.agree(operation, fetched.and(context.wait())).map(|()| (copies, around))
    }

    /// Collective.
    fn plan_halo(&mut self) -> Result<()> {
        let (Self { context, mesh, block, decomposition, .. }, mut beyond) = (&*self, [const { Vec::new() }; D]);
        let mut points: Vec<_> = shell(&block.stored, &block.own).flat_map(|slab| indices(&slab)).collect();
        // The two ends of a line, and the points that they copy, share their place in a cache.
        points.sort_by_key(|&index| block.strides.row(index));
        let points = points.into_iter().map(|index| (mesh.source(index), block.strides.row(index)));
        let wanted = points.filter_map(|(source, row)| {
            source.map_err(|axis| beyond[axis].push(row as u32)).ok().map(|source| (source, row))
        });
        let plan = fetch(context, mesh, decomposition, wanted)?;
        let uploaded =
            self.boundaries.iter_mut().zip(beyond).try_for_each(|(boundary, rows)| boundary.rows.upload(&rows));
        self.context.comm.agree("the planning of a halo", uploaded)?;
        self.halo.plan = plan;
        self.is_halo_planned = true;
        Ok(())
    }

    /// Collective: readies these columns and the plan on every rank. Returns the columns whose halo is stale on any.
    pub(crate) fn agree_on_halo(&mut self, operation: &str, mask: ColumnMask, ready: Result<()>) -> Result<ColumnMask> {
        self.agree_on_halo_and(operation, mask, (), ready)
    }

    /// Collective: `agree_on_halo`, with further settings that every rank must share.
    pub(super) fn agree_on_halo_and(
        &mut self,
        operation: &str,
        mask: ColumnMask,
        settings: impl Hash,
        ready: Result<()>,
    ) -> Result<ColumnMask> {
        let conditions = self
            .boundaries
            .each_ref()
            .map(|boundary| (&boundary.value_bytes, boundary.rule.as_ref().map(|rule| (rule.reads, rule.writes))));
        // A lone rank has nobody to compare with, and its steps can be short enough for the hashing to show.
        let settings =
            if self.context.ranks() > 1 { Fingerprint::of((conditions, settings)) } else { Fingerprint::of(()) };
        let query = GhostQuery { operation, columns: self.with_rules(mask), settings };
        let stale = self.halo.find_stale(&self.context, &mut self.table, query, ready)?;
        if !self.is_halo_planned {
            self.plan_halo()?;
        }
        Ok(stale)
    }

    /// A kernel for a boundary must see all its columns freshly copied, or it would apply twice to some.
    fn with_rules(&self, mask: ColumnMask) -> ColumnMask {
        let rules = self.boundaries.iter().filter_map(|boundary| boundary.rule.as_ref());
        let (touched, written) =
            rules.fold((0, 0), |all, rule| (all.0 | rule.reads | rule.writes, all.1 | rule.writes));
        if mask & written != 0 { mask | touched } else { mask }
    }

    /// Collective, after `agree_on_halo`: starts to refresh these columns. `context` is the field's own.
    pub(super) fn start_halo<'a>(&mut self, context: &'a Context, mask: ColumnMask) -> Result<Refresh<'a>> {
        let mask = self.with_rules(mask);
        if mask == 0 {
            return Ok(Refresh { transit: None, mask });
        }
        self.halo.invalidate(mask);
        for Boundary { value, rows, .. } in self.boundaries.iter().filter(|boundary| boundary.rows.len() > 0) {
            let moves = RowMoves { count: rows.len(), from: RowMap::repeated(0), to: RowMap::listed(rows, 0) };
            copy_between(value, mask, &mut self.table, mask, moves)?;
        }
        let transit = self.halo.start_refresh(context, &mut self.table, mask)?;
        Ok(Refresh { transit: Some(transit), mask })
    }

    /// Collective.
    pub(crate) fn refresh_halo(&mut self, operation: &str, mask: ColumnMask) -> Result<()> {
        let (context, stale) = (self.context.clone(), self.agree_on_halo(operation, mask, Ok(()))?);
        self.start_halo(&context, stale)?.finish(self)
    }
}

/// A halo that is under way.
#[must_use]
pub(super) struct Refresh<'a> {
    transit: Option<Transit<'a>>,
    mask: ColumnMask,
}

impl Refresh<'_> {
    pub fn has_messages(&self) -> bool {
        self.transit.as_ref().is_some_and(Transit::has_messages)
    }

    pub fn finish<const D: usize>(self, field: &mut Field<D>) -> Result<()> {
        if let Some(transit) = self.transit {
            field.halo.finish_refresh(transit, &mut field.table)?;
        }
        for (axis, boundary) in field.boundaries.iter().enumerate() {
            let Some(rule) = boundary.rule.as_ref().filter(|rule| rule.writes & self.mask != 0) else { continue };
            let (stored, len, mut inside) =
                (&field.block.stored, field.mesh.shape[axis] as i64, field.block.stored.clone());
            inside[axis] = stored[axis].start.max(0)..stored[axis].end.min(len);
            shell(stored, &inside)
                .try_for_each(|slab| (rule.apply)((&mut field.table, &field.block, &field.mesh), &slab))?;
        }
        Ok(())
    }
}
