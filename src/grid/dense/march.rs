//! A stencil as a GPU runs it: each thread takes a few points along the last axis. `launch` checks the box first.

#![allow(unsafe_code)]

use crate::grid::stencil::{LibraryStencil, Stencil};
use crate::grid::strides::{Lookahead, ShortStrides};
use crate::kernel::ElementKernel;
use crate::kernel::aggregate::{Aggregate, zero};
use crate::kernel::masks::{Reads, StaticMask, Writes};
use crate::kernel::raw::Rows;
use crate::parallel::March;
use corpuscle_macros::{Data, helper, kernel};

/// Without a prefetch, a GPU thread would wait for memory once for each property. Points larger than this have enough
/// loads in flight anyway.
const MOST_BYTES_TO_PREFETCH: usize = 64;
/// The prefetch stays this many rows in front of the farthest that a stencil reaches.
pub(super) const PREFETCH_LEAD: i64 = 16_384;

/// The points of a march that share their loads. More would cost more in registers than they save in loads.
pub(super) const BATCH: usize = 4;

/// Whether a stencil over `T`s that updates `A`s takes its points in batches. A stencil over one number is bound by its
/// loads from the cache, and any larger one by memory.
pub(super) const fn is_batched<A: Aggregate, T: Aggregate, const D: usize>() -> bool {
    (D == 2 || D == 3) && T::BYTES <= 8 && A::BYTES <= 48
}

/// Whether a stencil over `T`s is faster on few threads with many registers. The Dirac operator gains an eighth. In `f64`
/// such a stencil may need more registers than that allows.
pub(super) const fn wants_few_threads<T: Aggregate>() -> bool {
    T::BYTES > 256 && T::ALIGN <= size_of::<f32>()
}

/// What a march needs beside its stencil.
#[derive(Data)]
pub(super) struct MarchingRows<A: Aggregate, const D: usize> {
    pub old: Rows<A>,
    pub new: Rows<A>,
    pub strides: ShortStrides<D>,
    pub ahead: Lookahead,
    /// For the table of the stencil.
    pub stencil_ahead: Lookahead,
}

#[helper]
impl<A: Aggregate, const D: usize> MarchingRows<A, D> {
    /// Starts to load what later marches will read. `Loaded` is what a kernel reads of its own point, and `Shared` what
    /// its stencil reads of the same grid.
    unsafe fn prefetch<Loaded: StaticMask, Shared: StaticMask, T: Aggregate>(&self, around: Stencil<T, D>, row: usize) {
        if const { T::BYTES <= MOST_BYTES_TO_PREFETCH } {
            around.prefetch(self.stencil_ahead);
        }
        if const { A::BYTES <= MOST_BYTES_TO_PREFETCH } {
            self.old.prefetch::<Loaded, Shared>(self.ahead.of(row));
        }
    }
}

/// `Shared` is what the stencil reads of the same grid.
#[kernel(index)]
pub(super) unsafe fn march_stencil<
    K: ElementKernel<Stencil<T, D>>,
    T: Aggregate,
    Shared: StaticMask,
    const D: usize,
>(
    march: March<D>,
    body: &K,
    rows: &MarchingRows<K::Element, D>,
    stencil: &LibraryStencil<T, D>,
) -> K::Output {
    let mut total = K::Output::identity();
    if const { is_batched::<K::Element, T, D>() } {
        if march.len == BATCH as u32 {
            // A load cannot be shared across a prefetch or a store, so those come before and after all points.
            for step in 0..BATCH {
                let around = stencil.marched_from(march.first, step as u32);
                rows.prefetch::<Reads<K, Stencil<T, D>>, Shared, T>(around, rows.strides.row(march.at(step as u32)));
            }
            let mut elements: [K::Element; BATCH] = std::array::from_fn(|_| zero());
            #[unroll]
            for step in 0..BATCH {
                let around = stencil.marched_from(march.first, step as u32);
                elements[step] = rows.old.load::<Reads<K, Stencil<T, D>>>(rows.strides.row(march.at(step as u32)));
                total = total.combine(body.call(&mut elements[step], around, around.id()));
            }
            for step in 0..BATCH {
                rows.new.stream::<Writes<K, Stencil<T, D>>>(rows.strides.row(march.at(step as u32)), &elements[step]);
            }
            return total;
        }
    }
    #[unroll(1)]
    for step in 0..march.len {
        let around = stencil.marched_from(march.at(step), 0);
        let row = rows.strides.row(march.at(step));
        rows.prefetch::<Reads<K, Stencil<T, D>>, Shared, T>(around, row);
        let mut element = rows.old.load::<Reads<K, Stencil<T, D>>>(row);
        total = total.combine(body.call(&mut element, around, around.id()));
        rows.new.stream::<Writes<K, Stencil<T, D>>>(row, &element);
    }
    total
}
