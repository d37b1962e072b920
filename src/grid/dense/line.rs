//! A stencil as a CPU runs it: a loop along the first axis, which the compiler should vectorise. `launch` checks the box
//! first.
//!
//! The compiler must know that no store of the loop overlaps a load. With few planes it tests that as the loop begins.
//! With many it gives up, so their results first go to a *stage* on the stack, which overlaps nothing. A stage
//! has few points, so that its stores reach memory while the next is computed.

#![allow(unsafe_code)]

use crate::grid::stencil::{LibraryStencil, Stencil};
use crate::grid::strides::Strides;
use crate::kernel::ElementKernel;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::masks::{Reads, StaticMask, Writes};
use crate::kernel::raw::{CACHE_LINE, Rows, prefetch_on_host};
use crate::parallel::{Line, fold_line};
use corpuscle_macros::{helper, kernel};
use std::mem::MaybeUninit;

/// Half of a first cache.
const STAGE_BYTES: usize = 16 << 10;
/// The `f32`s of the widest vector instructions.
const VECTOR: usize = 16;

/// How long before their stores the rows are asked for.
const STAGES_AHEAD: usize = 2;

#[repr(align(64))]
struct Stage([MaybeUninit<u8>; STAGE_BYTES]);

/// The points of a stage, or 0 if such points are not staged.
const fn staged_points<A: Aggregate>() -> usize {
    let mut position = 0;
    while position < A::PROPERTIES.len() {
        // `copy_out` takes all planes of a property to be alike.
        if !A::PROPERTIES[position].scalar_sizes.is_power_of_two() {
            return 0;
        }
        position += 1;
    }
    let has_few_planes = A::BYTES <= 8 || A::BYTES <= 16 && A::PROPERTIES.len() == 2;
    let points = if A::BYTES <= 32 { 4 * VECTOR } else { VECTOR };
    if has_few_planes || points * A::BYTES > STAGE_BYTES { 0 } else { points }
}

/// `Shared` is what the stencil reads of the same grid. The old and the new rows differ only there.
#[kernel(index)]
pub(super) unsafe fn each_stencil<K: ElementKernel<Stencil<T, D>>, T: Aggregate, Shared: StaticMask, const D: usize>(
    index: [i64; D],
    body: &K,
    old_rows: &Rows<K::Element>,
    new_rows: &Rows<K::Element>,
    strides: &Strides<D>,
    stencil: &LibraryStencil<T, D>,
) -> K::Output {
    let row = strides.row(index);
    let around = stencil.centred_on(index);
    let mut element = old_rows.sharing::<Shared>(new_rows).load::<Reads<K, Stencil<T, D>>>(row);
    let output = body.call(&mut element, around, around.id());
    new_rows.store::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

#[kernel(index)]
pub(super) unsafe fn stencil_on_line<
    K: ElementKernel<Stencil<T, D>>,
    T: Aggregate,
    Shared: StaticMask,
    const D: usize,
>(
    line: Line<D>,
    at_point: &each_stencil<K, T, Shared, D>,
) -> K::Output {
    if const { staged_points::<K::Element>() == 0 } { fold_line(line, at_point) } else { stage_line(line, at_point) }
}

/// No GPU comes here.
#[helper]
#[unsafe_cuda("return {};")]
unsafe fn stage_line<K: ElementKernel<Stencil<T, D>>, T: Aggregate, Shared: StaticMask, const D: usize>(
    line: Line<D>,
    at_point: &each_stencil<K, T, Shared, D>,
) -> K::Output {
    let points = const { staged_points::<K::Element>() };
    let each_stencil { body, old_rows, new_rows, strides, stencil, .. } = at_point;
    let mut stage = Stage([MaybeUninit::uninit(); STAGE_BYTES]);
    let mut total = K::Output::identity();
    for first in (0..line.len as usize).step_by(points) {
        let count = Ord::min(points, line.len as usize - first);
        let first_row = strides.row(line.at(first as u32));
        let staged = Rows::<K::Element>::within(Planes::starting_at(stage.0.as_mut_ptr().cast(), points));
        for k in 0..count {
            let mut index = line.first;
            index[0] += (first + k) as i64;
            let around = stencil.centred_on(index);
            let mut element = old_rows.load::<Reads<K, Stencil<T, D>>>(first_row + k);
            total = total.combine(body.call(&mut element, around, around.id()));
            staged.store::<Writes<K, Stencil<T, D>>>(k, &element);
        }
        // With a constant count, each plane is a few vector instructions.
        if count == points {
            copy_out::<K::Element, Writes<K, Stencil<T, D>>>(&stage, new_rows, first_row, points);
        } else {
            copy_out::<K::Element, Writes<K, Stencil<T, D>>>(&stage, new_rows, first_row, count);
        }
    }
    total
}

/// Copies the first rows of some properties from a stage, to the rows from `first_row` on.
#[inline(always)]
unsafe fn copy_out<A: Aggregate, M: StaticMask>(stage: &Stage, target: &Rows<A>, first_row: usize, count: usize) {
    let points = const { staged_points::<A>() };
    let mut bytes_before = 0;
    for (position, property) in A::PROPERTIES.iter().enumerate() {
        if M::bits() >> position & 1 != 0 {
            let mut from = stage.0.as_ptr().cast::<u8>().wrapping_add(bytes_before * points);
            let mut to = target.column(position);
            let bytes = property.scalar_sizes;
            for _ in 0..property.bytes / bytes {
                // SAFETY: the caller passes rows that both have, and a stage overlaps no table.
                unsafe { from.copy_to_nonoverlapping(to.pointer(first_row * bytes), count * bytes) };
                // The processor does not follow so many planes by itself.
                let later = to.pointer((first_row + STAGES_AHEAD * points) * bytes);
                prefetch_on_host(later, (points * bytes).div_ceil(CACHE_LINE));
                from = from.wrapping_add(bytes * points);
                to = to.after(bytes);
            }
        }
        bytes_before += property.bytes;
    }
}
