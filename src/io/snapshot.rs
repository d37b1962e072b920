//! One rank's particles or points as named columns on the host, whatever their type.

use super::lines::quoted;
use super::{elements, names};
use crate::context::Context;
use crate::domain::{Domain, Geometry, WrapLimits, lift};
use crate::error::{Result, require};
use crate::kernel::scalar::{Scalar, Value};
use crate::math::{Real, Vec3, VecN};
use crate::storage::{Column, Plane};
use std::ops::RangeInclusive;

/// A named value of each row, whose components have one type.
pub(super) struct Quantity<'a> {
    pub name: String,
    /// One for each component.
    pub planes: Vec<Plane<'a>>,
}

impl<'a> Quantity<'a> {
    /// A column whose scalars have one type, under its own name. It must be current on the host.
    pub fn of(column: &'a Column) -> Self {
        Self { name: column.info.name.into(), planes: column.host_bytes() }
    }

    /// A column of several types gives `name.0`, `name.1` and so on, one for each run of a type.
    pub fn all_in(name: &str, column: &'a Column) -> Vec<Self> {
        let planes = column.host_bytes();
        let runs: Vec<_> = planes.chunk_by(|a, b| a.scalar == b.scalar).collect();
        let name_of = |index| if runs.len() == 1 { name.into() } else { format!("{name}.{index}") };
        runs.iter().enumerate().map(|(index, run)| Self { name: name_of(index), planes: run.to_vec() }).collect()
    }

    pub fn scalar(&self) -> Scalar {
        self.planes[0].scalar
    }

    /// The number of its components.
    pub fn width(&self) -> usize {
        self.planes.len()
    }

    pub fn get(&self, row: usize, component: usize) -> Value {
        let plane = &self.planes[component];
        plane.scalar.get(plane.bytes, row)
    }

    /// A component as a real number, or 0 if it has no such component.
    pub fn real_or_zero(&self, row: usize, component: usize) -> f64 {
        if component < self.width() { self.get(row, component).to_f64() } else { 0.0 }
    }
}

/// A position inside the box, and the periodic image that the particle is in.
#[derive(Clone, Copy)]
pub(super) struct WrappedPosition {
    pub position: Vec3,
    pub image: [i32; 3],
}

/// A row whose stored position is outside the box.
pub(super) struct WrappedRow {
    pub row: usize,
    pub place: WrappedPosition,
}

pub struct Snapshot<'a> {
    pub(super) context: &'a Context,
    pub(super) domain: Domain,
    pub(super) len: usize,
    pub(super) species: &'a [String],
    /// The mass of each type, if a data file has given them.
    pub(super) type_masses: &'a [f64],
    pub(super) ids: Quantity<'a>,
    pub(super) positions: Quantity<'a>,
    /// Points of a grid have none.
    pub(super) images: Option<Quantity<'a>>,
    /// In the order of the rows.
    pub(super) wrapped: Vec<WrappedRow>,
    /// The properties to write.
    pub(super) quantities: Vec<Quantity<'a>>,
}

/// One row of a plane of `R`.
fn real_at<R: Real>(plane: &[u8], row: usize) -> R {
    R::of(match R::BYTES {
        4 => f32::from_ne_bytes(plane.as_chunks().0[row]).into(),
        _ => f64::from_ne_bytes(plane.as_chunks().0[row]),
    })
}

impl Snapshot<'_> {
    pub(super) fn id(&self, row: usize) -> u64 {
        self.ids.get(row, 0).to_integer().unwrap_or(0) as u64
    }

    /// The name of a particle's type, if that has one. Without `types`, all are of type 1.
    pub(super) fn species_of(&self, types: Option<&Quantity<'_>>, row: usize) -> Option<&str> {
        let atom_type = types.map_or(1, |types| types.get(row, 0).to_f64() as usize);
        self.species.get(atom_type.wrapping_sub(1)).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Whether every type that has a name has that of a chemical element.
    pub(super) fn species_are_elements(&self) -> bool {
        self.species.iter().all(|name| name.is_empty() || elements::atomic_number(name).is_some())
    }

    fn stored_image(&self, row: usize) -> [i32; 3] {
        let Some(images) = &self.images else { return [0; 3] };
        std::array::from_fn(|axis| images.get(row, axis).to_f64() as i32)
    }

    pub(super) fn place(&self, row: usize) -> WrappedPosition {
        if let Ok(found) = self.wrapped.binary_search_by_key(&row, |wrapped| wrapped.row) {
            return self.wrapped[found].place;
        }
        let position = VecN(std::array::from_fn(|axis| self.positions.real_or_zero(row, axis)));
        WrappedPosition { position, image: self.stored_image(row) }
    }

    /// Finds the places of the particles that have left the box. The particles themselves stay as they are, since
    /// wrapping them now would change the bits of the run.
    pub(super) fn wrap<R: Real, const D: usize>(&mut self, geometry: &Geometry) {
        let limits = WrapLimits::<R, D>::of(geometry);
        let is_upright = geometry.is_upright();
        let planes: [_; D] = std::array::from_fn(|axis| self.positions.planes[axis].bytes);
        for row in 0..self.len {
            let mut position = VecN(planes.map(|plane| real_at::<R>(plane, row)));
            if is_upright && limits.contains(position) {
                continue;
            }
            let found = limits.locate(geometry, position);
            let mut image = self.stored_image(row);
            if found.is_usable && found.turns != [0; 3] && limits.wrap(geometry, found.turns, &mut position, &mut image)
            {
                self.wrapped.push(WrappedRow { row, place: WrappedPosition { position: lift(position), image } });
            }
        }
    }

    /// The quantity of this name or of a synonym, if there is one. It must have one of these widths.
    pub(super) fn quantity(&self, name: &str, widths: RangeInclusive<usize>) -> Result<Option<&Quantity<'_>>> {
        let Some(found) = names::find(&self.quantities, |quantity| &quantity.name, name) else { return Ok(None) };
        let width = found.width();
        require!(widths.contains(&width), "{} has {width} components, so it cannot be the {name}", quoted(&found.name));
        Ok(Some(found))
    }
}
