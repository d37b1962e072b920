//! A larger system from copies of a periodic one.

use super::ids::Ids;
use super::store::{Store, check_rows};
use super::{Particles, Set};
use crate::backend::Side;
use crate::domain::{Decomposition, Domain, Geometry, lift, lower};
use crate::error::{Result, require};
use crate::kernel::aggregate::Particle;
use crate::math::{MinMax, Real, VecN};
use crate::storage::{Buffer, SubColumn, View, duplicate_rows};
use corpuscle_macros::{Aggregate, kernel};

const OPERATION: &str = "`replicate`";

/// How the rows of a rank follow one another: all of its particles for one copy, then all for the next.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Copies {
    particles: usize,
    pub along: [usize; 3],
    /// From the id of a particle to that of its next copy.
    pub id_step: u64,
}

#[kernel(index)]
fn id_range(row: usize, ids: &View<u64>) -> MinMax<u64> {
    MinMax::of(ids.at(row))
}

#[kernel(index)]
fn original_row(k: usize, particles: usize) -> u32 {
    (k % particles) as u32
}

/// Takes the position, the id and the image. The unwrapped position moves by whole edges of the old box.
#[kernel]
fn move_copy<R: Real, const D: usize>(
    particle: &mut (VecN<R, D>, u64, [i32; 3]),
    #[index] row: usize,
    copies: Copies,
    old: &Geometry,
) {
    let mut rest = row / copies.particles;
    particle.1 += rest as u64 * copies.id_step;
    let mut shift = [0; 3];
    for axis in 0..3 {
        let along = copies.along[axis] as i64;
        let old_edges = particle.2[axis] as i64 + (rest % copies.along[axis]) as i64;
        rest /= copies.along[axis];
        shift[axis] = old_edges.rem_euclid(along) as i32;
        particle.2[axis] = old_edges.div_euclid(along) as i32;
    }
    particle.0 = lower::<R, D>(lift(particle.0) + old.shift(shift));
}

fn own_id_range(store: &mut Store) -> Result<MinMax<u64>> {
    let ids = store.columns.id;
    store.table.read(Side::Device, 1 << ids)?;
    store.table.device.run(store.table.len(), id_range(&store.table.view(ids)))
}

/// Takes all the memory that `count` copies need, and returns the row that each new one is a copy of.
fn make_room(set: &mut Set, count: usize) -> Result<Buffer<u32>> {
    let particles = set.store.table.len();
    let rows = particles.saturating_mul(count);
    check_rows(rows)?;
    set.validity.forget_references();
    set.store.make_room(rows - particles)?;
    let mut originals = Buffer::new(&set.store.context.device);
    originals.target(rows - particles)?.fill(original_row(particles))?;
    Ok(originals)
}

fn add_copies<R: Real, const D: usize>(store: &mut Store, originals: &Buffer<u32>, copies: Copies) -> Result<()> {
    let Store { table, columns, geometry, .. } = store;
    duplicate_rows(table, originals)?;
    let parts = [columns.position, columns.id, columns.image];
    let mask = parts.iter().fold(0, |mask, column| mask | 1 << column);
    let rows = 0..table.len();
    table.launch(mask, mask, rows.clone(), |table| {
        table.joint_target(&parts.map(SubColumn::from), rows).reduce(move_copy::<R, D>(copies, geometry))
    })
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Makes the box so many times as long along each edge, and fills it with copies of the particles.
    ///
    /// Each copy of the system is shifted by whole edges in its unwrapped positions, so molecules stay whole. Its ids are
    /// those of the one before, plus the span from the lowest id to the highest. The copies count fastest along the first
    /// edge. With ids from 1, that is what LAMMPS does. [`replicate_with`](Self::replicate_with) also copies tuples.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2 }
    ///
    /// let mut beads = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [4.0; 2]))?;
    /// beads.push(Bead { x: Vec2::new(1.0, 1.0) })?;
    /// beads.replicate([3, 2])?;
    /// assert_eq!(beads.domain().volume(), 96.0);
    /// assert!(beads.entries()?.any(|bead| bead.id == 6 && bead.particle.x == Vec2::new(9.0, 5.0)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`migrate`](Self::migrate). It also fails if a count is 0 or differs among the ranks, if memory or the ids
    /// run out, or if a rank would have over 2^31 particles. No copy is added then.
    pub fn replicate(&mut self, counts: [usize; D]) -> Result<()> {
        self.check_copies(counts)?;
        self.make_copies(counts)?;
        self.migrate()
    }

    /// Returns their number.
    ///
    /// Collective.
    pub(crate) fn check_copies(&mut self, counts: [usize; D]) -> Result<usize> {
        self.set.check_together(OPERATION, "their box or their counts of copies", counts, Ok(()))?;
        require!(!counts.contains(&0), "`replicate` needs at least 1 copy along each edge, and not {counts:?}");
        let count = counts.iter().fold(1_usize, |product, &along| product.saturating_mul(along));
        require!(count <= i32::MAX as usize, "{counts:?} copies are over the limit of {} in all", i32::MAX);
        Ok(count)
    }

    /// It follows `check_copies`, and leaves the copies on the ranks of their originals.
    ///
    /// Collective.
    pub(crate) fn make_copies(&mut self, counts: [usize; D]) -> Result<Copies> {
        let count: usize = counts.iter().product();
        let old = self.domain();
        let edges: [_; D] = std::array::from_fn(|axis| old.edges()[axis] * counts[axis] as f64);
        let geometry = Geometry::of(&Domain::tilted(old.origin(), edges).with_periodic(old.periodic_axes()))?;
        // A particle beyond an open face would otherwise end up in the next copy.
        self.migrate()?;

        let set = &mut self.set;
        let comm = set.store.context.comm.clone();
        let ids = comm.all_reduce(OPERATION, own_id_range(&mut set.store))?;
        let id_step = (ids.max + 1).saturating_sub(ids.min);
        let further_ids = id_step.saturating_mul(count as u64 - 1);
        Ids::check_room(set.ids.next, further_ids)?;
        let originals = comm.fail_together(OPERATION, make_room(set, count))?;

        let along = std::array::from_fn(|axis| if axis < D { counts[axis] } else { 1 });
        let copies = Copies { particles: set.store.table.len(), along, id_step };
        comm.all_reduce(OPERATION, add_copies::<R, D>(&mut set.store, &originals, copies))?;
        set.ids.next += further_ids;
        set.store.geometry = geometry;
        set.store.decomposition = Decomposition::uniform(set.store.context.ranks(), geometry.lengths());
        Ok(copies)
    }
}
