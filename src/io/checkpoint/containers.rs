//! What a checkpoint keeps of each kind of container.

use super::Checkpoint;
use super::blocks::{Part, check_size, rows_per_block, unpack};
use super::manifest::{Anchors, Block, Cell, Item, Kind, Points, Property, array};
use crate::backend::Side;
use crate::error::require;
use crate::grid::{Extent, Strides, overlap, volume};
use crate::kernel::aggregate::PropertyInfo;
use crate::particles::{ID_LIMIT, LastRebuild, check_rows};
use crate::storage::Table;
use crate::{Aggregate, Context, Grid, Max, Merge, Particle, Particles, Real, Result, SparseGrid, VecN, Vector};
use std::ops::Range;

/// What a checkpoint holds: a [`Vector`], [`Particles`], a [`Grid`] or a [`SparseGrid`](crate::SparseGrid).
pub trait Storable: Stored {}

pub trait Stored: Sized {
    /// Collective: writes this rank's blocks.
    fn save(&mut self, context: &Context, part: &mut Part) -> Result<Item>;

    /// Collective.
    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self>;
}

pub(super) fn item(kind: Kind, properties: &[PropertyInfo], blocks: Vec<Block>) -> Item {
    Item { name: String::new(), kind, properties: properties.iter().map(Property::of).collect(), blocks }
}

/// Fills an empty table with this rank's share of the rows: what it wrote if the ranks are as many, and else an equal
/// stretch of them all.
pub(super) fn load_share(checkpoint: &Checkpoint, item: &Item, table: &mut Table, places: &[usize]) -> Result<()> {
    item.blocks.iter().try_for_each(|block| check_size(table, places, block))?;
    let (rank, ranks) = (checkpoint.context.rank(), checkpoint.context.ranks());
    let rows_before = |rank: usize| {
        let rows =
            |part: usize| item.blocks.iter().filter(|block| block.part < part).map(|block| block.rows).sum::<usize>();
        if checkpoint.manifest.parts.len() == ranks {
            rows(rank)
        } else {
            (rows(usize::MAX) as u128 * rank as u128 / ranks as u128) as usize
        }
    };
    let (own, mut first, mut bytes) = (rows_before(rank)..rows_before(rank + 1), 0, Vec::new());
    table.resize(own.len())?;
    table.write_on_host(places.iter().fold(0, |mask, place| mask | 1 << place), &(0..own.len()))?;
    for block in &item.blocks {
        let shared = own.start.max(first)..own.end.min(first + block.rows);
        if !shared.is_empty() {
            checkpoint.read(block, &mut bytes)?;
            unpack(
                table,
                places,
                (&bytes, block.rows),
                &[(shared.start - first..shared.end - first, shared.start - own.start)],
            )?;
        }
        first += block.rows;
    }
    Ok(())
}

/// One row of a table of flat columns, with its scalars in the order of the stored properties.
pub(super) fn row_bytes(table: &mut Table) -> Result<Vec<u8>> {
    table.read(Side::Host, !0)?;
    Ok(table.columns.iter().flat_map(|column| column.host_bytes()).flat_map(|plane| plane.bytes).copied().collect())
}

/// The reverse.
pub(super) fn set_row(table: &mut Table, places: &[usize], bytes: &[u8]) -> Result<()> {
    let rows = table.len();
    table.write_on_host(!0, &(0..rows))?;
    unpack(table, places, (bytes, rows), &[(0..rows, 0)])?;
    table.read(Side::Device, !0)
}

impl<A: Aggregate> Storable for Vector<A> {}

impl<A: Aggregate> Stored for Vector<A> {
    fn save(&mut self, _: &Context, part: &mut Part) -> Result<Item> {
        let table = self.table_mut();
        table.read(Side::Host, !0).and(table.device.wait())?;
        Ok(item(Kind::Vector, A::PROPERTIES, part.table(&table.columns, table.len())?))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let (Kind::Vector, mut vector) = (&item.kind, Self::new(&checkpoint.context)) else {
            return Err(item.is_not("vector"));
        };
        load_share(checkpoint, item, vector.table_mut(), &item.places(A::PROPERTIES)?).map(|()| vector)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Storable for Particles<A> {}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Stored for Particles<A> {
    fn save(&mut self, context: &Context, part: &mut Part) -> Result<Item> {
        let (domain, set) = (Cell::of(&self.domain()), &mut self.set);
        let own = (
            set.validity.last_rebuild.is_none(),
            set.validity.seen_positions != Some(set.store.position_version()),
            Max(set.ids.next),
        );
        let (lacks_anchors, has_moved, Max(next_id)) = context.comm.agree("the writing of particles", Ok(own))?;
        let anchors = set.validity.last_rebuild.filter(|_| !lacks_anchors);
        let anchors = anchors.map(|LastRebuild { distance, asked, age }| Anchors { distance, asked, age, has_moved });
        let columns = set.store.columns.reference + usize::from(anchors.is_some());
        set.store.table.read(Side::Host, (1 << columns) - 1).and(set.store.context.wait())?;
        let position = A::PROPERTIES[A::POSITION].name.into();
        let kind = Kind::Particles {
            domain,
            position,
            next_id,
            escaped: set.migration.escaped,
            species: set.species.clone(),
            anchors,
        };
        Ok(item(kind, A::PROPERTIES, part.table(&set.store.table.columns[..columns], set.store.table.len())?))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let Kind::Particles { domain, position, next_id, escaped, species, anchors } = &item.kind else {
            return Err(item.is_not("particles"));
        };
        let (mut places, own_position) = (item.places(A::PROPERTIES)?, A::PROPERTIES[A::POSITION].name);
        require!(position == own_position, "its position is `{position}`, not `{own_position}`");
        let is_sound =
            anchors.is_none_or(|anchors| anchors.distance >= 0.0 && anchors.age < ID_LIMIT) && *next_id <= ID_LIMIT;
        require!(is_sound && escaped.is_none_or(|escaped| escaped < ID_LIMIT), "its counters are out of range");
        let mut particles = Self::new(&checkpoint.context, domain.domain()?)?;
        let set = &mut particles.set;
        places.extend(set.store.columns.id..set.store.columns.reference + usize::from(anchors.is_some()));
        load_share(checkpoint, item, &mut set.store.table, &places)?;
        check_rows(set.store.table.len())?;
        (set.ids.next, set.migration.escaped, set.species) = (*next_id, *escaped, species.clone());
        set.validity.last_rebuild =
            anchors.map(|Anchors { distance, asked, age, .. }| LastRebuild { distance, asked, age });
        set.validity.seen_positions =
            anchors.is_some_and(|anchors| !anchors.has_moved).then(|| set.store.position_version());
        Ok(particles)
    }
}

/// The first index of each line of a box along its first axis, and the lines' length.
fn lines<const D: usize>(extent: &Extent<D>) -> impl Iterator<Item = ([i64; D], usize)> {
    let len = extent[0].clone().count();
    crate::grid::lines(extent).map(move |index| (index, len))
}

/// Halves a box across its last axis that is longer than 1, until the pieces are small enough.
fn pieces<const D: usize>(extent: Extent<D>, most: usize, found: &mut Vec<Extent<D>>) {
    let Some(axis) = (0..D).rfind(|&axis| volume(&extent) > most && extent[axis].end - extent[axis].start > 1) else {
        return found.extend(Some(extent).filter(|extent| volume(extent) > 0));
    };
    let (Range { start, end }, mut halves) = (extent[axis].clone(), [extent.clone(), extent]);
    (halves[0][axis].end, halves[1][axis].start) = (start.midpoint(end), start.midpoint(end));
    halves.into_iter().for_each(|half| pieces(half, most, found));
}

impl<A: Aggregate, const D: usize> Storable for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Stored for Grid<A, D> {
    fn save(&mut self, _: &Context, part: &mut Part) -> Result<Item> {
        let (field, mut boxes) = (&mut *self.field, Vec::new());
        field.table.read(Side::Host, !0).and(field.context.wait())?;
        let boundary_values =
            field.boundaries.iter_mut().map(|boundary| row_bytes(&mut boundary.value)).collect::<Result<_>>()?;
        pieces(field.block.own.clone(), rows_per_block(&field.table.columns), &mut boxes);
        let blocks = boxes.into_iter().map(|extent| {
            let runs =
                lines(&extent).map(|(index, len)| field.block.strides.row(index)..field.block.strides.row(index) + len);
            let block = part.rows(&field.table.columns, &runs.collect::<Vec<_>>())?;
            Ok(Block { ranges: extent.into(), ..block })
        });
        Ok(item(
            Kind::Grid { mesh: Points::of(&field.mesh), boundary_values },
            A::PROPERTIES,
            blocks.collect::<Result<_>>()?,
        ))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let Kind::Grid { mesh, boundary_values } = &item.kind else { return Err(item.is_not("grid")) };
        let (places, mesh) = (item.places(A::PROPERTIES)?, mesh.mesh::<D>()?);
        mesh.check()?;
        let (whole, stored) =
            (mesh.shape.map(|len| 0..len as i64), item.blocks.iter().map(|block| block.bytes).sum::<u64>());
        require!(
            volume(&whole) as u128 * A::BYTES as u128 == stored.into(),
            "its blocks do not hold its {} points",
            volume(&whole)
        );
        let (mut grid, mut bytes, mut filled) = (Self::new(&checkpoint.context, mesh)?, Vec::new(), 0);
        let field = &mut *grid.field;
        field.table.write_on_host(!0, &(0..field.block.rows))?;
        for block in &item.blocks {
            let extent: Extent<D> = array(&block.ranges)?;
            require!(
                overlap(&extent, &whole) == extent && volume(&extent) == block.rows,
                "a block does not fit the grid"
            );
            let (shared, strides) = (overlap(&extent, &field.block.own), Strides::dense(&extent));
            if volume(&shared) > 0 {
                let runs = lines(&shared)
                    .map(|(index, len)| (strides.row(index)..strides.row(index) + len, field.block.strides.row(index)));
                checkpoint.read(block, &mut bytes)?;
                unpack(&mut field.table, &places, (&bytes, block.rows), &runs.collect::<Vec<_>>())?;
                filled += volume(&shared);
            }
        }
        require!(filled == volume(&field.block.own), "its blocks do not cover the grid");
        for (boundary, bytes) in field.boundaries.iter_mut().zip(array::<_, D>(boundary_values)?) {
            set_row(&mut boundary.value, &places, &bytes)?;
        }
        Ok(grid)
    }
}

impl<A: Aggregate, const D: usize> Storable for SparseGrid<A, D> {}

impl<A: Aggregate, const D: usize> Stored for SparseGrid<A, D> {
    fn save(&mut self, _: &Context, part: &mut Part) -> Result<Item> {
        let (mut entries, background) = (self.field.entries()?, row_bytes(&mut self.field.background)?);
        entries.read(Side::Host, !0)?;
        Ok(item(
            Kind::SparseGrid { mesh: Points::of(self.mesh()), background },
            A::PROPERTIES,
            part.table(&entries.columns, entries.len())?,
        ))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let Kind::SparseGrid { mesh, background } = &item.kind else { return Err(item.is_not("sparse grid")) };
        let mut places = item.places(A::PROPERTIES)?;
        let mut grid =
            Self::with_background(&checkpoint.context, mesh.mesh()?, |table| set_row(table, &places, background))?;
        places.push(places.len());
        let mut entries = grid.field.no_entries();
        let loaded = load_share(checkpoint, item, &mut entries, &places);
        grid.field.absorb(Merge::Replace, loaded.map(|()| entries)).map(|()| grid)
    }
}
