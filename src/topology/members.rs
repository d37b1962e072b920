//! What a kernel sees of a tuple's members, and the launch of one call for each tuple.

#![allow(unsafe_code)]

use super::store::{Entries, TupleStore};
use crate::domain::{Geometry, lift, lower};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Particle, zero};
use crate::kernel::data::Data;
use crate::kernel::masks::{Every, StaticMask as _, TupleReads, TupleWrites};
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::{Kernel, TupleKernel};
use crate::math::{Real, Vec3, VecN};
use crate::particles::{Columns, Store};
use crate::storage::{ColumnMask, Table};
use corpuscle_macros::{Data, helper, kernel};
use std::marker::PhantomData;

/// A tuple kernel that gets the properties `P` of its members. [`Kernel::reading`] makes one.
#[derive(Data)]
pub struct Reading<K: Data, P: 'static> {
    kernel: K,
    properties: PhantomData<fn() -> P>,
}

impl<'a, K: Data> Kernel<'a, K> {
    /// Names the properties that a tuple kernel takes of each member, as its `#[near]`. They cannot hold a `List`.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Tuples, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Ion { #[position] x: Vec2, charge: f64 }
    ///
    /// #[kernel(tuple)]
    /// fn coulomb(r: [Vec2; 2], #[near] charges: [f64; 2]) -> f64 { charges[0] * charges[1] / (r[1] - r[0]).norm() }
    ///
    /// let context = Config::new().local()?;
    /// let mut ions = Particles::new(&context, Domain::open([0.0; 2], [9.0; 2]))?;
    /// ions.push_with_id(1, Ion { x: Vec2::new(1.0, 1.0), charge: 2.0 })?;
    /// ions.push_with_id(2, Ion { x: Vec2::new(5.0, 1.0), charge: -1.0 })?;
    /// let mut pairs = Tuples::new(&context);
    /// pairs.push([1, 2], ())?;
    /// assert_eq!(ions.reduce_tuples(&mut pairs, coulomb().reading(Ion::CHARGE))?, -0.5);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn reading<P: 'static>(self, _properties: P) -> Kernel<'a, Reading<K, P>> {
        self.wrapped(|kernel| Reading { kernel, properties: PhantomData })
    }
}

#[helper]
impl<K: TupleKernel<T, N>, P: 'static, T: Aggregate, const N: usize> TupleKernel<T, N> for Reading<K, P> {
    type Offset = K::Offset;
    type Member = K::Member;
    type Read = P;
    type Output = K::Output;

    fn call(&self, places: [K::Offset; N], tuple: &mut T, members: [K::Member; N], ids: [u64; N]) -> K::Output {
        self.kernel.call(places, tuple, members, ids)
    }
}

/// Where a particle is. The image is zero unless it has been asked for.
#[derive(Clone, Copy, Data)]
pub(super) struct Place {
    position: Vec3,
    pub image: [i32; 3],
}

/// The columns that say where particles are.
#[derive(Clone, Copy, Data)]
struct PlaceColumns<R: Real, const D: usize> {
    positions: Raw<VecN<R, D>>,
    images: Raw<[i32; 3]>,
}

/// The places of all members.
#[derive(Clone, Copy, Data)]
pub(super) struct Places<R: Real, const D: usize> {
    pub entries: Entries,
    rows: Raw<u32>,
    owned: usize,
    own: PlaceColumns<R, D>,
    fetched: PlaceColumns<R, D>,
    geometry: Geometry,
    pub is_unwrapped: bool,
    /// A vector with a smaller square is its own nearest image.
    short_square: f64,
}

#[helper]
impl<R: Real, const D: usize> Places<R, D> {
    pub unsafe fn row(&self, tuple: usize, member: usize) -> usize {
        self.rows.get(self.entries.of(tuple, member)) as usize
    }

    pub unsafe fn at(&self, row: usize, needs_image: bool) -> Place {
        let columns = if row < self.owned { self.own } else { self.fetched };
        let index = if row < self.owned { row } else { row - self.owned };
        let image = if needs_image { columns.images.get(index) } else { [0; 3] };
        Place { position: lift(columns.positions.get(index)), image }
    }

    /// The edges by which a member's position is beyond its right image, if that of the member before is by `so_far`.
    pub fn turns(&self, so_far: [i32; 3], before: Place, member: Place) -> [i32; 3] {
        let step = member.position - before.position;
        let mut turns = [0; 3];
        if self.is_unwrapped {
            turns = std::array::from_fn(|axis| before.image[axis] - member.image[axis]);
        } else if step.norm_squared() >= self.short_square {
            turns = self.geometry.nearest_image(step);
        }
        std::array::from_fn(|axis| so_far[axis] + turns[axis])
    }
}

/// The properties that a kernel takes of the members.
#[derive(Data)]
pub(super) struct MemberColumns<M: Aggregate> {
    own: Rows<M>,
    fetched: Rows<M>,
}

#[kernel(index)]
pub(super) unsafe fn each_tuple<K, T: Aggregate, F: Real, R: Real, const D: usize, const N: usize>(
    tuple: usize,
    body: &K,
    places: &Places<R, D>,
    columns: &MemberColumns<K::Member>,
    tuples: &Rows<T>,
    ids: Raw<[u64; N]>,
) -> K::Output
where
    K: TupleKernel<T, N, Offset = VecN<F, D>>,
{
    let mut at = [Place { position: Vec3::ZERO, image: [0; 3] }; N];
    let mut members = zero::<[K::Member; N]>();
    for member in 0..N {
        let row = places.row(tuple, member);
        at[member] = places.at(row, places.is_unwrapped);
        members[member] = if row < places.owned {
            columns.own.load::<Every>(row)
        } else {
            columns.fetched.load::<Every>(row - places.owned)
        };
    }
    let mut offsets = [VecN::<F, D>::ZERO; N];
    let mut turns = [0; 3];
    for member in 1..N {
        turns = places.turns(turns, at[member - 1], at[member]);
        let mut offset = at[member].position - at[0].position;
        if turns[0] | turns[1] | turns[2] != 0 {
            offset -= places.geometry.shift(turns);
        }
        offsets[member] = lower::<F, D>(offset);
    }
    let mut properties = tuples.load::<TupleReads<K, T, N>>(tuple);
    let output = body.call(offsets, &mut properties, members, ids.get(tuple));
    tuples.store::<TupleWrites<K, T, N>>(tuple, &properties);
    output
}

impl TupleStore {
    /// The columns of a set that say where the members are.
    pub(super) fn place_columns(&self, columns: Columns) -> ColumnMask {
        1 << columns.position | ColumnMask::from(self.is_unwrapped) << columns.image
    }

    /// They are good for as long as the set and the link stay as they are.
    pub(super) fn places<R: Real, const D: usize>(&self, set: &Store) -> Places<R, D> {
        let Store { table, columns, geometry, .. } = set;
        let of =
            |table: &Table| PlaceColumns { positions: table.raw(columns.position), images: table.raw(columns.image) };
        let periodic_heights = (0..3).filter(|&axis| geometry.periodic[axis]).map(|axis| geometry.heights[axis]);
        Places {
            entries: self.entries().0,
            rows: self.link.rows.raw(),
            owned: table.len(),
            own: of(table),
            fetched: of(self.fetched_or_else(table)),
            geometry: *geometry,
            is_unwrapped: self.is_unwrapped,
            short_square: (0.49 * periodic_heights.fold(f64::INFINITY, f64::min)).powi(2),
        }
    }

    /// A lone rank has no table of fetched members, and reads none.
    fn fetched_or_else<'a>(&'a self, own: &'a Table) -> &'a Table {
        if self.context.ranks() > 1 { &self.link.fetched } else { own }
    }

    /// Hands `launch` the kernel for one tuple, and marks what it has written.
    ///
    /// # Safety
    /// `prepare` must just have run for this set, with the columns that the kernel reads. `launch` must call its kernel at
    /// most once for each tuple.
    pub(super) unsafe fn run<A, K, T: Aggregate, F: Real, R: Real, O, const D: usize, const N: usize>(
        &mut self,
        set: &Store,
        kernel: &Kernel<'_, K>,
        launch: impl FnOnce(Kernel<'_, each_tuple<K, T, F, R, D, N>>) -> Result<O>,
    ) -> Result<O>
    where
        A: Particle<Position = VecN<R, D>>,
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>>,
    {
        const { assert!(K::Member::IS_FLAT, "a tuple kernel cannot read a `List` or `HostOnly` of its members") };
        let places = self.places::<R, D>(set);
        let columns = MemberColumns {
            own: set.table.rows_of::<A, K::Read>(),
            fetched: self.fetched_or_else(&set.table).rows_of::<A, K::Read>(),
        };
        let members = self.columns.members;
        let reads = ColumnMask::from(TupleReads::<K, T, N>::bits()) | 1 << members;
        self.table.launch(reads, TupleWrites::<K, T, N>::bits().into(), 0..self.table.len(), |table| {
            let tuples = table.rows::<T>();
            // SAFETY: the caller's promise, by which the link has a row for each entry. The table is borrowed mutably.
            let each = unsafe { each_tuple(&kernel.body, &places, &columns, &tuples, table.raw(members)) };
            launch(each.labelled(kernel.label))
        })
    }
}
