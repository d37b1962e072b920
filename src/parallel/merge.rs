//! Appends and merges the properties of one vector into another, on either side.

use super::Sort;
use super::merge_rows::{Targets, merge_column};
use crate::backend::{Route, Side};
use crate::error::require;
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::Raw;
use crate::storage::{Mask, Table};
use crate::{Aggregate, All, Properties, Result, Vector, View, kernel};
use std::ops::Range;

/// How a value that arrives changes the one that is there, scalar by scalar. Several arrive in their order.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merge {
    /// The last one wins.
    Replace,
    /// They add up. For `bool`s it is "or".
    Add,
    /// The smallest wins, or NaN.
    Min,
    /// The largest wins, or NaN.
    Max,
}

/// Where merged elements go: from an offset on, or each to its entry in an index list, given as `&Vector<usize>`.
pub trait Placement: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn offset_and_list(&self) -> (usize, Option<&crate::Vector<usize>>);
    }
}

impl Placement for usize {}

impl sealed::Sealed for usize {
    fn offset_and_list(&self) -> (usize, Option<&Vector<usize>>) {
        (*self, None)
    }
}

impl Placement for &Vector<usize> {}

impl sealed::Sealed for &Vector<usize> {
    fn offset_and_list(&self) -> (usize, Option<&Vector<usize>>) {
        (0, Some(self))
    }
}

/// The columns of a target, each with its column in a source, and the side on which they meet.
fn pair_up(
    side: Side,
    (target, into): (&Table, &[usize]),
    (source, from): (&mut Table, &[usize]),
) -> Result<Vec<(usize, usize, Side)>> {
    require!(into.len() == from.len(), "{} properties cannot take the values of {}", into.len(), from.len());
    if side == Side::Device {
        source.check_device(&target.device, "the other vector")?;
    }
    let pair = |(&to, &from): (&usize, &usize)| {
        let (own, theirs) = (&target.columns[to], &mut source.columns[from]);
        let names = (own.info.name, theirs.info.name);
        require!(
            (own.info.type_id)() == (theirs.info.type_id)(),
            "property `{}` has another type than `{}`, which it is to take",
            names.0,
            names.1
        );
        // Only the host can allocate a list.
        let side = if own.values.is_some() { Side::Host } else { side };
        theirs.read(side).map(|()| (to, from, side))
    };
    into.iter().zip(from).map(pair).collect()
}

pub(crate) fn append(
    side: Side,
    (target, into): (&mut Table, &[usize]),
    (source, from): (&mut Table, &[usize]),
) -> Result<()> {
    let (pairs, rows) = (pair_up(side, (target, into), (source, from))?, target.reserve(source.len())?);
    pairs.iter().try_for_each(|&(to, _, side)| target.columns[to].prepare_write(side, &rows))?;
    target.resize_except(rows.end, into.iter().fold(0, |mask: Mask, to| mask | 1 << to))?;
    for (to, from, side) in pairs {
        let (own, theirs) = (&mut target.columns[to], &mut source.columns[from]);
        if let (Some(values), Some(others)) = (&mut own.values, &theirs.values) {
            values.copy_from(rows.start, &**others, 0..rows.len());
        } else {
            let (from, to) = (theirs.planes(side), own.planes(side));
            // SAFETY: the source is current on that side, and the target has room.
            unsafe { own.copy_planes(Route::within(side), (from, 0), (to, rows.start), rows.len()) }?;
        }
        own.commit_copy(side, &rows, theirs);
    }
    Ok(())
}

/// The entries of an index list in ascending order, and where each was.
fn sorted_on_host(list: &Vector<usize>, len: usize) -> Result<(Vec<u64>, Vec<u32>)> {
    let mut entries: Vec<_> = list.iter()?.map(|index| index as u64).zip(0..=u32::MAX).collect();
    entries.sort_unstable();
    if let Some((index, entry)) = entries.last() {
        require!(
            *index < len as u64,
            "entry {entry} of the index list is {index}, which is out of bounds for length {len}"
        );
    }
    Ok(entries.into_iter().unzip())
}

#[kernel(index)]
fn entry(k: usize, list: &View<usize>) -> usize {
    list.at(k)
}

fn on_host<T>(values: &[T]) -> Raw<T> {
    Raw::new(Planes { base: values.as_ptr().expose_provenance(), stride: values.len() })
}

impl<A: Aggregate> Vector<A> {
    /// Adds an element for each of another vector's, from device to device within one context. The properties `into` take
    /// the values of `from`, which must have the same types in the same order, and the others are [`Aggregate::zero`]. A
    /// property with a [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in it goes by the host.
    #[doc(alias = "add_prp_device")]
    pub fn append<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        other: &Vector<B>,
        _from: P,
        _into: Q,
    ) -> Result<()> {
        append(Side::Device, (self.table_mut(), Q::POSITIONS), (&mut other.table(), P::POSITIONS))
    }

    /// [`append`](Self::append) between the host's copies, so from any context.
    #[doc(alias = "add_prp")]
    pub fn append_on_host<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        other: &Vector<B>,
        _from: P,
        _into: Q,
    ) -> Result<()> {
        append(Side::Host, (self.table_mut(), Q::POSITIONS), (&mut other.table(), P::POSITIONS))
    }

    /// Merges the properties `from` of each element of another vector into the properties `into` of one of this, on the
    /// device and within one context. Indices may repeat. A property with a [`List`](crate::List) or
    /// [`HostOnly`](crate::HostOnly) in it can only be replaced.
    ///
    /// ```
    /// use corpuscle::{All, Merge, Vector};
    ///
    /// let mut totals = Vector::from(vec![10, 20]);
    /// totals.merge(Merge::Add, &Vector::from(vec![1, 2, 3]), All, All, &Vector::from(vec![1, 0, 1]))?;
    /// assert_eq!(totals.to_vec()?, [12, 24]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "merge_prp_device")]
    pub fn merge<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        rule: Merge,
        other: &Vector<B>,
        _from: P,
        _into: Q,
        at: impl Placement,
    ) -> Result<()> {
        self.merge_on(Side::Device, rule, Q::POSITIONS, (other, P::POSITIONS), at.offset_and_list())
    }

    /// [`merge`](Self::merge) between the host's copies, so from any context. It gives the same bits.
    #[doc(alias = "merge_prp")]
    pub fn merge_on_host<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        rule: Merge,
        other: &Vector<B>,
        _from: P,
        _into: Q,
        at: impl Placement,
    ) -> Result<()> {
        self.merge_on(Side::Host, rule, Q::POSITIONS, (other, P::POSITIONS), at.offset_and_list())
    }

    fn merge_on<B: Aggregate>(
        &mut self,
        side: Side,
        rule: Merge,
        into: &[usize],
        (other, from): (&Vector<B>, &[usize]),
        (offset, list): (usize, Option<&Vector<usize>>),
    ) -> Result<()> {
        let (target, count) = (self.table_mut(), other.len());
        let (device, len) = (target.device.clone(), target.len());
        let pairs = pair_up(side, (target, into), (&mut other.table(), from))?;
        let mut targets = [Targets::run(offset, count, len); 2];
        let (mut sort, mut host_lists) = (Sort::new(&device), (Vec::new(), Vec::new()));
        let rows: Range<usize> = if let Some(list) = list {
            require!(list.len() == count, "the index list has {} entries for {count} elements", list.len());
            require!(
                count <= u32::MAX as usize,
                "cannot merge {count} elements: the limit on one rank is {}",
                u32::MAX
            );
            if pairs.iter().any(|pair| pair.2 == Side::Host) {
                host_lists = sorted_on_host(list, len)?;
            }
            if side == Side::Device {
                list.check_list(&device, len, None)?;
                sort.sort(count, entry(&*list.to_kernel(All)?))?;
            }
            (targets[0].sorted, targets[0].order) = (on_host(&host_lists.0), on_host(&host_lists.1));
            targets[1] = Targets::sorted(&sort, len);
            0..len
        } else {
            require!(
                offset <= len && count <= len - offset,
                "{count} elements from {offset} on are out of bounds for length {len}"
            );
            offset..offset + count
        };
        for &(to, _, side) in &pairs {
            let own = &mut target.columns[to];
            require!(
                own.values.is_none() || rule == Merge::Replace,
                "property `{}` can only be replaced",
                own.info.name
            );
            own.read(side)?;
        }
        let mut source = other.table();
        for (to, from, side) in pairs {
            let (own, theirs, targets) = (&mut target.columns[to], &mut source.columns[from], &targets[side as usize]);
            // SAFETY: both columns and the lists are current on that side, and the rows were checked.
            unsafe {
                if let (Some(values), Some(others)) = (&mut own.values, &theirs.values) {
                    (0..count)
                        .map(|k| targets.rows(k))
                        .for_each(|(from, to)| values.copy_from(to, &**others, from..from + 1));
                } else {
                    let ends = [theirs.planes(side), own.planes(side)];
                    merge_column(&device, side, own, rule, targets, ends)?;
                }
            }
            own.commit_copy(side, &rows, theirs);
        }
        Ok(())
    }
}
