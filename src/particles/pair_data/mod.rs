//! Data on pairs: what users hold, and how it gets from one neighbour list to the next.
//!
//! It takes no part in migration. When a loop brings a new list, the values are packed into records, those whose particles
//! have left are sent after them (`forwarding`), and the new list's entries look theirs up (`search::slot_data`).

mod forwarding;

use super::Set;
use super::images::recount_between;
use crate::backend::Side;
use crate::context::Context;
use crate::domain::Geometry;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::aggregate::{Aggregate, PropertyInfo};
use crate::kernel::property::All;
use crate::search::{RecordColumns, SlotData, VerletList};
use crate::storage::{Table, read_properties};
use corpuscle_macros::Aggregate;
use forwarding::Forwarder;
use std::fmt;
use std::marker::PhantomData;

const OPERATION: &str = "the carrying over of pair data";

/// A value of type `T` for each pair of neighbours, such as the stretch of a contact or the weight of a stencil.
///
/// A pair kernel takes it as `#[pair_data] value: &mut T` or `&T`, and one with a [`Near`](crate::Near) as
/// [`PairValues`](crate::PairValues). The value is zero when the pair forms, and is dropped by the first loop with this data
/// that finds the two apart. Until then it stays with their ids and their periodic image, through rebuilds, migration and
/// balancing, and in a checkpoint if you add it.
///
/// Within one set, each particle of a pair has a value of its own, and the kernel runs for both. Use one `PairData` with
/// only one set, or one set and its neighbours in another.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Neighbors, PairData, Particles, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] x: Vec2, longest: u32 }
///
/// #[kernel(pair)]
/// fn grow_older(_r: Vec2, #[pair_data] age: &mut u32) -> u32 {
///     *age += 1;
///     *age
/// }
///
/// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [9.0; 2]))?;
/// for x in [0.2, 8.7] {
///     discs.push(Disc { x: Vec2::new(x, 1.0), longest: 0 })?;
/// }
/// let mut near = Neighbors::within(1.0);
/// let mut ages = PairData::new();
/// for _ in 0..3 {
///     discs.sum_pairs(&mut near, grow_older(&mut ages), Disc::LONGEST)?;
///     discs.migrate()?;
/// }
/// assert_eq!(discs.column(Disc::LONGEST)?, [3, 3]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "history", alias = "contact")]
pub struct PairData<T> {
    pub(crate) store: PairStore,
    of: PhantomData<fn() -> T>,
}

/// The value that a particle has for one of its neighbours. [`PairData::entries`] lists them.
#[derive(Aggregate, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairEntry<T: Aggregate> {
    /// The particle's id.
    pub id: u64,
    /// The neighbour's id.
    pub neighbor_id: u64,
    /// The neighbour's `#[image]` less the particle's. It stays the same when either is wrapped.
    pub relative_image: [i32; 3],
    /// What the particle has for the pair.
    pub value: T,
}

impl<T: Aggregate> PairData<T> {
    /// Data on no pairs yet. `T` cannot hold a [`List`](crate::List) or [`HostOnly`](crate::HostOnly).
    pub fn new() -> Self {
        const { assert!(T::IS_FLAT, "pair data cannot hold a `List` or `HostOnly`") };
        Self { store: PairStore { columns: PairEntry::<T>::PROPERTIES, values: None }, of: PhantomData }
    }

    /// Drops all values, and keeps the memory.
    pub fn clear(&mut self) {
        if let Some(values) = &mut self.store.values {
            values.slots.forget_values();
            values.records.clear();
        }
    }

    /// Returns the values that have been set, for the particles that this rank had in the last loop. After a restart and
    /// before a loop, any rank may have any.
    ///
    /// # Errors
    /// It fails if a kernel that wrote them has faulted, or if memory runs out.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = PairEntry<T>> + use<T>> {
        self.store.records()?.map_or(Ok(Vec::new()), read_properties::<PairEntry<T>, All>).map(Vec::into_iter)
    }
}

impl<T: Aggregate> Default for PairData<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for PairData<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PairData").finish_non_exhaustive()
    }
}

/// Has a kernel borrow the data that its `#[pair_data]` comes from.
pub fn bind_pair_data<'a, K, T>(kernel: Kernel<'a, K>, data: &'a mut PairData<T>) -> Kernel<'a, K> {
    kernel.with_pair_data(&mut data.store)
}

/// A `PairData` without its type.
pub(crate) struct PairStore {
    /// Those of its records.
    columns: &'static [PropertyInfo],
    /// It is made by the first loop, which tells the device.
    values: Option<Box<Values>>,
}

struct Values {
    /// They are out of date while the slots have values.
    records: Table,
    slots: SlotData,
    /// The box of the last loop, in whose edges the images count.
    geometry: Geometry,
    forwarder: Forwarder,
}

impl PairStore {
    fn values(&mut self, context: &Context, geometry: Geometry) -> &mut Values {
        let device = &context.device;
        self.values.get_or_insert_with(|| {
            let value = PropertyInfo { name: "pair data", ..self.columns[RecordColumns::VALUE] };
            Box::new(Values {
                records: Table::new(device, self.columns.iter().copied()),
                slots: SlotData::new(device, value),
                geometry,
                forwarder: Forwarder::new(device),
            })
        })
    }

    /// The empty table of new data, for a checkpoint to fill.
    pub fn records_to_load(&mut self, context: &Context, geometry: Geometry) -> &mut Table {
        &mut self.values(context, geometry).records
    }

    /// The box of the last loop, if there has been one.
    pub fn geometry(&self) -> Option<Geometry> {
        self.values.as_ref().map(|values| values.geometry)
    }

    /// The present values, if there has been a loop.
    pub fn records(&mut self) -> Result<Option<&mut Table>> {
        let Some(values) = &mut self.values else { return Ok(None) };
        if values.slots.has_values() {
            values.slots.pack(&mut values.records)?;
        }
        Ok(Some(&mut values.records))
    }

    pub(super) fn slots(&self) -> Option<&SlotData> {
        self.values.as_ref().map(|values| &values.slots)
    }

    /// Packs the values, with their images in the edges of a set's box.
    fn pack_for(&mut self, set: &Set) -> Result<()> {
        let store = &set.store;
        self.values(&store.context, store.geometry).records.check_device(&store.context.device, "the pair data")?;
        self.records()?;
        let Values { records, slots, geometry, .. } = self.values(&store.context, store.geometry);
        slots.forget_values();
        records.read(Side::Device, !0)?;
        recount_between(geometry, &store.geometry, records, RecordColumns::IMAGE)?;
        *geometry = store.geometry;
        Ok(())
    }

    /// Takes the values to a new list of a set, whose neighbours may be `others`. Their ghosts must have their images.
    ///
    /// Collective.
    pub(super) fn carry_over(&mut self, set: &mut Set, others: Option<&Set>, list: &VerletList) -> Result<()> {
        let context = set.store.context.clone();
        context.comm.all_reduce(OPERATION, self.pack_for(set))?;
        let Values { records, slots, forwarder, .. } = self.values(&context, set.store.geometry);
        if context.ranks() > 1 {
            forwarder.forward(set, records)?;
        }
        let neighbors = others.unwrap_or(set);
        let neighbor_rows = neighbors.store.table.len() + neighbors.ghosts.len();
        let unpacked =
            slots.unpack(records, list, &set.store.identities(), &neighbors.store.identities(), neighbor_rows);
        context.comm.all_reduce(OPERATION, unpacked)
    }
}

/// The data that a kernel has borrowed, for one pass.
pub(super) struct Loan<'a> {
    pub store: &'a mut PairStore,
    pub writes: bool,
}

impl<'a> Loan<'a> {
    pub fn from<'k: 'a, K>(kernel: &mut Kernel<'k, K>, writes: bool) -> Option<Self> {
        Some(Self { store: kernel.take_pair_data()?.downcast_mut()?, writes })
    }

    pub fn to_read(store: &'a mut PairStore) -> Self {
        Self { store, writes: false }
    }

    pub fn is_beside(&self, list: Option<&VerletList>) -> bool {
        self.store.slots().zip(list).is_some_and(|(slots, list)| slots.is_beside(list))
    }

    /// Comes before the launches of the pass, once the values are beside its list.
    pub fn begin_loop(&mut self, geometry: Geometry) -> Result<()> {
        let Some(values) = &mut self.store.values else { return Ok(()) };
        values.geometry = geometry;
        values.slots.begin_loop(self.writes)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if let Some(values) = &mut self.store.values {
            values.slots.end_loop();
        }
    }
}
