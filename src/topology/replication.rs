//! Copies of tuples, for copies of their particles.
//!
//! A copy of the system is shifted by whole edges in its unwrapped positions. A tuple whose members are together there stays
//! within one copy. One that reaches around the box, as in a sheet or a file without images, goes on into the next copy.

#![allow(unsafe_code)]

use super::members::Places;
use super::store::{AnyTuples, TupleStore};
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
use crate::particles::{Copies, Particles, Set};
use crate::storage::{Buffer, SubColumn, View, duplicate_rows};
use corpuscle_macros::kernel;

const OPERATION: &str = "`replicate_with`";

/// How many copies along each edge an entry's particle is from its tuple's first.
#[kernel(index)]
unsafe fn copies_from_first<R: Real, const D: usize>(entry: usize, places: &Places<R, D>) -> [i32; 3] {
    let tuple = places.entries.tuple(entry);
    let first = places.at(places.row(tuple, 0), true);
    let mut last = first;
    let mut turns = [0; 3];
    for member in 1..places.entries.member(entry) + 1 {
        let next = places.at(places.row(tuple, member), true);
        turns = places.turns(turns, last, next);
        last = next;
    }
    std::array::from_fn(|axis| first.image[axis] - last.image[axis] - turns[axis])
}

#[kernel(index)]
fn original_tuple(k: usize, tuples: usize) -> u32 {
    (k % tuples) as u32
}

#[kernel]
fn renumber(id: &mut u64, #[index] row: usize, copies: Copies, tuples: usize, first: usize, shifts: &View<[i32; 3]>) {
    let shift = shifts.at(first + row % tuples);
    let mut rest = row / tuples;
    let mut id_step = copies.id_step;
    for axis in 0..3 {
        let along = copies.along[axis];
        *id += ((rest % along) as i64 + shift[axis] as i64).rem_euclid(along as i64) as u64 * id_step;
        rest /= along;
        id_step *= along as u64;
    }
}

/// What the copies of some tuples need, and must be found before the particles are copied.
struct Originals {
    shifts: Buffer<[i32; 3]>,
    rows: Buffer<u32>,
}

impl TupleStore {
    /// Also takes the memory for so many copies.
    ///
    /// Collective.
    fn survey<R: Real, const D: usize>(&mut self, set: &mut Set, count: usize) -> Result<Originals> {
        let columns = set.store.columns;
        self.prepare(set, OPERATION, 1 << columns.position | 1 << columns.image)?;
        let places = self.places::<R, D>(&set.store);
        let device = self.table.device.clone();
        let mut originals = Originals { shifts: Buffer::new(&device), rows: Buffer::new(&device) };
        let tuples = self.table.len();
        let more = tuples.saturating_mul(count - 1);
        let mut find = || {
            self.check_count(tuples.saturating_add(more))?;
            // SAFETY: the tuples have just been prepared, with these columns.
            originals.shifts.target(places.entries.len())?.fill(unsafe { copies_from_first(&places) })?;
            originals.rows.target(more)?.fill(original_tuple(tuples))?;
            self.table.make_room_for(more).map(drop)
        };
        set.store.context.comm.all_reduce(OPERATION, find())?;
        Ok(originals)
    }

    fn add_copies(&mut self, originals: &Originals, copies: Copies) -> Result<()> {
        self.edit();
        let tuples = self.table.len();
        duplicate_rows(&mut self.table, &originals.rows)?;
        let column = self.columns.members;
        let rows = 0..self.table.len();
        let shifts = originals.shifts.view();
        for member in 0..self.size() {
            self.table.launch(1 << column, 1 << column, rows.clone(), |table| {
                let ids = table.target(SubColumn { column, first_scalar: member }, rows.clone());
                ids.reduce(renumber(copies, tuples, member * tuples, &shifts))
            })?;
        }
        Ok(())
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Does a [`replicate`](Self::replicate), and gives each copy its tuples.
    ///
    /// Molecules stay whole, even if their periodic images are not consistent. A tuple that reaches around the box, as in a
    /// sheet, joins one copy to the next.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Tuples, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2 }
    ///
    /// let context = Config::new().local()?;
    /// let mut beads = Particles::new(&context, Domain::periodic([0.0; 2], [4.0; 2]))?;
    /// beads.push_with_id(1, Bead { x: Vec2::new(1.0, 1.0) })?;
    /// beads.push_with_id(2, Bead { x: Vec2::new(2.0, 1.0) })?;
    /// let mut bonds = Tuples::new(&context);
    /// bonds.push([1, 2], ())?;
    /// beads.replicate_with([2, 1], &mut [&mut bonds])?;
    /// assert!(bonds.entries()?.eq([([1, 2], ()), ([3, 4], ())]));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `replicate` and of [`sum_tuples`](Self::sum_tuples).
    pub fn replicate_with(&mut self, counts: [usize; D], tuples: &mut [&mut dyn AnyTuples]) -> Result<()> {
        let count = self.check_copies(counts)?;
        let mut surveys = Vec::new();
        for some in tuples.iter() {
            surveys.push(some.untyped().survey::<R, D>(&mut self.set, count)?);
        }
        let copies = self.make_copies(counts)?;
        let added =
            tuples.iter().zip(&surveys).try_for_each(|(some, survey)| some.untyped().add_copies(survey, copies));
        self.set.store.context.comm.all_reduce(OPERATION, added)?;
        self.migrate()
    }
}
