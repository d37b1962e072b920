//! A dense grid as the source and as the destination of a change of resolution.
//!
//! A rank reads its own table if that has all it needs. Otherwise it fetches a box from the owners, plane by plane. An
//! interpolation takes the layer beyond a face from the halo of the point inside, so that it follows the conditions there.

#![allow(unsafe_code)]

use super::sampling::{Destination, Sampler, resample};
use super::taps::{Rule, reach};
use super::{OPERATION, Reading};
use crate::backend::Device;
use crate::domain::Decomposition;
use crate::error::{Result, require};
use crate::grid::boxes::{BoxExchange, Floats, Piece, Way, planes_of};
use crate::grid::dense::Field;
use crate::grid::extent::{Extent, in_three_dimensions, indices, is_within, shifted, volume};
use crate::grid::mesh::Mesh;
use crate::grid::strides::{ShortStrides, Strides};
use crate::kernel::IndexKernel;
use crate::kernel::label::Label;
use crate::kernel::raw::Raw;
use crate::math::Real;
use crate::parallel::reduce_over_box;
use crate::routing::Mailbox;
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};

#[derive(Data)]
struct InBox<S: Real, const D: usize> {
    plane: Raw<S>,
    strides: ShortStrides<D>,
}

#[helper]
impl<S: Real, const D: usize> Sampler<D> for InBox<S, D> {
    unsafe fn sample(&self, index: [i64; D], _hint: &mut [u64; 2]) -> f64 {
        self.plane.get(self.strides.row(index)).to_f64()
    }
}

#[kernel(index)]
unsafe fn store_value<K: IndexKernel<[i64; D], Output = f64>, S: Real, const D: usize>(
    index: [i64; D],
    values: &K,
    target: &InBox<S, D>,
) {
    target.plane.set(target.strides.row(index), S::of(values.call(index)));
}

/// A rank's own points of a dense grid. It is given only planes of that grid's table, which is borrowed mutably.
pub(super) struct OwnBox<'a, const D: usize> {
    pub device: &'a Device,
    pub label: Label,
    pub own: &'a Extent<D>,
    pub strides: Strides<D>,
}

impl<S: Real, const D: usize> Destination<S, D> for OwnBox<'_, D> {
    fn fill(&mut self, plane: Raw<S>, values: &impl IndexKernel<[i64; D], Output = f64>) -> Result<()> {
        let target = InBox { plane, strides: ShortStrides::new(self.strides) };
        // SAFETY: each point has a row of its own.
        reduce_over_box(self.device, None, self.own, &unsafe { store_value(values, &target) }.labelled(self.label))
    }
}

pub(in crate::grid) struct BoxWindow<const D: usize> {
    /// The box that this rank fetches, unless it reads its own table.
    fetched: Option<Extent<D>>,
    copies: Buffer<f64>,
    exchange: BoxExchange,
    mailbox: Mailbox,
}

/// The owners' parts of a box that reaches at most one layer beyond the faces.
fn pieces_with_halo<const D: usize>(mesh: &Mesh<D>, decomposition: &Decomposition, wanted: &Extent<D>) -> Vec<Piece> {
    let mut owners = mesh.owners_of(decomposition, wanted);
    for (_, part) in &mut owners {
        for (axis, range) in part.iter_mut().enumerate() {
            range.start = if range.start == 0 { wanted[axis].start } else { range.start };
            range.end = if range.end == mesh.shape[axis] as i64 { wanted[axis].end } else { range.end };
        }
    }
    owners.iter().map(|(owner, part)| Piece::new(*owner, in_three_dimensions(part))).collect()
}

/// The owners' parts of a box that reaches into the next periodic images.
fn pieces_of_images<const D: usize>(mesh: &Mesh<D>, decomposition: &Decomposition, wanted: &Extent<D>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for image in indices(&[const { -1..2 }; D]) {
        let shift: [_; D] = std::array::from_fn(|axis| image[axis] * mesh.shape[axis] as i64);
        for (peer, part) in mesh.owners_of(decomposition, &shifted(wanted, shift.map(|along| -along))) {
            let shift = std::array::from_fn(|axis| shift.get(axis).copied().unwrap_or(0));
            pieces.push(Piece { peer, extent: in_three_dimensions(&part), shift });
        }
    }
    pieces
}

impl<const D: usize> Field<D> {
    /// Fills the planes of a destination from those of a column.
    ///
    /// Collective.
    pub(super) fn resample<S: Real>(
        &mut self,
        reading: &Reading<'_, D>,
        destination: &mut impl Destination<S, D>,
        first_plane: Raw<S>,
    ) -> Result<()> {
        let Reading { rule, column, .. } = *reading;
        if rule == Rule::Interpolate {
            require!(self.mesh.halo > 0, "the grid that `prolong` reads needs a halo of 1");
            self.refresh_if_stale(OPERATION, 1 << column)?;
        }
        let Self { context, mesh, decomposition, patch, table, windows, .. } = self;
        let maps = reading.maps(mesh);
        let window = windows.get_or_make(reading.reader(), || {
            let wanted = reach(&maps, &reading.own);
            let at_hand = if rule == Rule::Interpolate { &patch.stored } else { &patch.own };
            let fetched = (!is_within(&wanted, at_hand)).then_some(wanted);
            let pieces = match (&fetched, rule) {
                (None, _) => Vec::new(),
                (Some(wanted), Rule::Interpolate) => pieces_with_halo(mesh, decomposition, wanted),
                (Some(wanted), Rule::Average) => pieces_of_images(mesh, decomposition, wanted),
            };
            let mut copies = Buffer::new(&context.device);
            let count = fetched.as_ref().map_or(0, volume);
            let room = (|| {
                require!(
                    count <= u32::MAX as usize,
                    "{OPERATION} would fetch {count} points to one rank, over the limit of 2^32"
                );
                copies.reserve(count).map(drop)
            })();
            context.comm.all_reduce(OPERATION, room)?;
            let mut mailbox = Mailbox::new(&context.device);
            let exchange = BoxExchange::plan(context, pieces, &mut mailbox, size_of::<f64>())?;
            Ok(BoxWindow { fetched, copies, exchange, mailbox })
        })?;

        let strides = window.fetched.as_ref().map_or(patch.strides, Strides::dense);
        let copies = window.copies.raw().cast::<S>(0);
        let in_window = Floats::new(copies.planes.address(), window.copies.len(), S::BYTES, &strides);
        let (own_planes, _) = table.raw_scalars::<S>(column);
        for (number, own) in planes_of(table, &patch.strides, &[column]).enumerate() {
            let plane = if window.fetched.is_some() { copies } else { own_planes.plane(number) };
            // SAFETY: the field and its window are borrowed mutably. The plane has all that the rank's points reach.
            unsafe {
                window.exchange.send(context, &mut window.mailbox, Way::There, own, in_window)?;
                let source = InBox { plane, strides: ShortStrides::new(strides) };
                resample(&maps, &source, destination, first_plane.plane(number))?;
            }
        }
        Ok(())
    }
}
