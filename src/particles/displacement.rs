//! How far the particles are from their reference positions, which decides whether a list still holds.
//!
//! If the box has changed since the last rebuild, the references are first carried along with it. The pairs that a list
//! lacks have then come closer by the strain too, so that takes its share of the skin.
//!
//! After `set_domain`, a pair loop wraps the positions into the new box, although it may keep its list. A particle can so
//! get to the far side of the box from its neighbours in the list. Until the next rebuild, loops then take a second copy
//! of the positions, which has the periodic image of each that is nearest to its reference.

use super::Set;
use super::store::Store;
use super::validity::{Displacement, Distance};
use crate::domain::{Geometry, Strain, WrapLimits, lift, lower};
use crate::error::Result;
use crate::math::{Max, Real, Vec3, VecN};
use crate::search::gauged_displacement;
use crate::storage::{SubColumn, Table, View};
use corpuscle_macros::{Aggregate, helper, kernel};

/// A box that has been stretched by more than this gets new cells.
const MOST_STRETCH: f64 = 2.0;

/// The present box, as seen from that of the reference positions.
#[derive(Aggregate, Clone, Copy)]
struct ChangedBox {
    geometry: Geometry,
    strain: Strain,
    is_wrapped: bool,
}

#[helper]
impl ChangedBox {
    /// The vector from where the strain has carried a reference to a position.
    fn offset<R: Real, const D: usize>(&self, position: VecN<R, D>, reference: VecN<R, D>) -> Vec3 {
        lift(position) - self.strain.carry(lift(reference))
    }

    fn square_of_displacement<R: Real, const D: usize>(&self, position: VecN<R, D>, reference: VecN<R, D>) -> f64 {
        let mut offset = self.offset(position, reference);
        if self.is_wrapped {
            offset -= self.geometry.shift(self.geometry.nearest_image(offset));
        }
        offset.norm_squared()
    }
}

#[kernel(index)]
fn drift<R: Real, const D: usize>(row: usize, positions: &View<VecN<R, D>>, references: &View<VecN<R, D>>) -> Max<f64> {
    Max((positions.at(row) - references.at(row)).cast::<f64>().norm_squared())
}

#[kernel(index)]
fn drift_in_changed_box<R: Real, const D: usize>(
    row: usize,
    positions: &View<VecN<R, D>>,
    references: &View<VecN<R, D>>,
    changed: &ChangedBox,
) -> Max<f64> {
    Max(changed.square_of_displacement(positions.at(row), references.at(row)))
}

#[derive(Aggregate)]
struct Drifting<R: Real, const D: usize> {
    position: VecN<R, D>,
    image: [i32; 3],
    reference: VecN<R, D>,
}

/// A particle that has left the box or blown up counts as infinitely far, so a rebuild follows and deals with it.
#[kernel]
fn wrap_and_drift<R: Real, const D: usize>(
    particle: &mut Drifting<R, D>,
    limits: &WrapLimits<R, D>,
    changed: &ChangedBox,
) -> Max<f64> {
    let found = limits.bring_inside(&changed.geometry, &mut particle.position, &mut particle.image);
    let square = changed.square_of_displacement(particle.position, particle.reference);
    Max(if found.is_usable && found.is_inside { square } else { f64::INFINITY })
}

/// A ghost has its owner's reference, so its own image is not taken off.
#[kernel(index)]
fn unwrap<R: Real, const D: usize>(
    row: usize,
    positions: &View<VecN<R, D>>,
    references: &View<VecN<R, D>>,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
    changed: &ChangedBox,
) -> VecN<R, D> {
    let position = positions.at(row);
    let mut turns = changed.geometry.nearest_image(changed.offset(position, references.at(row)));
    if row >= owned {
        let image = ghost_images.at(row - owned);
        for axis in 0..3 {
            turns[axis] -= image[axis];
        }
    }
    lower::<R, D>(lift(position) - changed.geometry.shift(turns))
}

/// The largest of no squares is minus infinity.
fn distance_of(Max(square): Max<f64>) -> f64 {
    gauged_displacement(if square < 0.0 { 0.0 } else { square })
}

impl Set {
    fn changed_box(&self) -> ChangedBox {
        let Store { geometry, reference_geometry, .. } = &self.store;
        let strain = Strain::between(reference_geometry, geometry);
        ChangedBox { geometry: *geometry, strain, is_wrapped: self.validity.is_wrapped() }
    }

    /// Whether a displacement is just a position less its reference.
    pub(super) fn has_box_of_references(&self) -> bool {
        self.store.geometry == self.store.reference_geometry && !self.validity.is_wrapped() && !self.validity.must_wrap
    }

    /// What the strain has left of the skin of a search. It is negative if nothing is.
    pub(super) fn skin_left(&self, cutoff: f64, skin: f64) -> f64 {
        if self.store.geometry == self.store.reference_geometry {
            return skin;
        }
        let stretch = self.changed_box().strain.stretch();
        let lost = (1.0 - stretch.least).max(0.0) * (cutoff + skin);
        if stretch.most <= MOST_STRETCH { skin - lost } else { -1.0 }
    }

    /// What has been found of the present positions, if anything.
    pub(super) fn recorded_displacement(&self) -> Option<Distance> {
        let recorded = self.validity.displacement.filter(|recorded| recorded.version == self.store.position_version());
        recorded.map(|recorded| recorded.distance)
    }

    pub(super) fn record_displacement(&mut self, distance: Distance) {
        self.validity.displacement = Some(Displacement { version: self.store.position_version(), distance });
    }

    /// The farthest that one of this rank's particles is from its reference position. Both must be valid on the device.
    pub(super) fn displacement<R: Real, const D: usize>(&mut self) -> Result<f64> {
        let Store { context, table, columns, .. } = &self.store;
        let positions = table.view(columns.position);
        let references = table.view(columns.reference);
        let distance = match self.recorded_displacement() {
            Some(Distance::Known(distance)) => distance,
            Some(Distance::OnDevice(measurement)) => self.loop_memory.skin_check.read(measurement)?,
            None if self.has_box_of_references() => {
                distance_of(context.device.run(table.len(), drift::<R, D>(&positions, &references))?)
            }
            None => {
                let changed = self.changed_box();
                distance_of(
                    context.device.run(table.len(), drift_in_changed_box::<R, D>(&positions, &references, &changed))?,
                )
            }
        };
        self.record_displacement(Distance::Known(distance));
        Ok(distance)
    }

    /// Wraps the positions into the box but keeps their references, and records their displacement.
    pub(super) fn wrap_keeping_references<R: Real, const D: usize>(&mut self) -> Result<()> {
        if let Some(last) = &mut self.validity.last_rebuild {
            last.is_wrapped = true;
        }
        let changed = self.changed_box();
        let limits = WrapLimits::<R, D>::of(&changed.geometry);
        let Store { table, columns, .. } = &mut self.store;
        let parts = [columns.position, columns.image, columns.reference].map(SubColumn::from);
        let written = 1 << columns.position | 1 << columns.image;
        let rows = 0..table.len();
        let square = table.launch(written | 1 << columns.reference, written, rows.clone(), |table| {
            table.joint_target(&parts, rows).heavy().reduce(wrap_and_drift(&limits, &changed))
        })?;
        self.validity.must_wrap = false;
        self.record_displacement(Distance::Known(distance_of(square)));
        Ok(())
    }

    /// Makes room for the second copy of the positions.
    pub(super) fn reserve_unwrapped(&mut self) -> Result<&mut Table> {
        let Store { context, table, columns, .. } = &self.store;
        let column = [table.columns[columns.reference].info];
        let unwrapped = self.unwrapped.get_or_insert_with(|| Table::new(&context.device, column));
        unwrapped.set_capacity(table.capacity())?;
        Ok(unwrapped)
    }

    /// Fills the second copy of the positions, if pair loops need it. The ghosts' positions must be current.
    pub(super) fn unwrap_positions<R: Real, const D: usize>(&mut self) -> Result<()> {
        if !self.validity.is_wrapped() {
            return Ok(());
        }
        self.reserve_unwrapped()?;
        let changed = self.changed_box();
        let Self { store: Store { table, columns, .. }, ghosts, unwrapped: Some(unwrapped), .. } = self else {
            return Ok(());
        };
        let positions = table.view(columns.position);
        let references = table.view(columns.reference);
        let images = ghosts.images.view();
        let target = unwrapped.target(0, 0..table.len() + ghosts.len());
        target.fill(unwrap::<R, D>(&positions, &references, table.len(), &images, &changed))
    }
}
