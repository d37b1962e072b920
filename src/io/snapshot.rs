//! One rank's particles or points as named columns on the host, whatever their type.

use super::lines::quoted;
use crate::domain::{Geometry, Limits, lift};
use crate::error::error;
use crate::kernel::scalar::Value;
use crate::storage::{Column, Plane};
use crate::{Context, Domain, Real, Result, Vec3, VecN};
use std::ops::RangeInclusive;

/// Planes of one type.
pub(super) struct Quantity<'a> {
    pub name: String,
    pub planes: Vec<Plane<'a>>,
}

impl<'a> Quantity<'a> {
    /// A property of several types gives `name.0`, `name.1` and so on, one for each run of a type.
    pub fn all_in(name: &str, column: &'a Column) -> Vec<Self> {
        let planes = column.host_bytes();
        let runs: Vec<_> = planes.chunk_by(|a, b| a.scalar == b.scalar).collect();
        let name = |k| if runs.len() == 1 { name.into() } else { format!("{name}.{k}") };
        runs.iter().enumerate().map(|(k, run)| Self { name: name(k), planes: run.to_vec() }).collect()
    }

    pub fn width(&self) -> usize {
        self.planes.len()
    }

    pub fn get(&self, row: usize, component: usize) -> Value {
        self.planes[component].scalar.get(self.planes[component].bytes, row)
    }
}

/// The positions that differ from the stored ones once they are wrapped into the box, by row.
pub(super) type Wrapped = Vec<(usize, Vec3, [i32; 3])>;

pub(super) struct Snapshot<'a> {
    pub context: &'a Context,
    pub domain: Domain,
    pub len: usize,
    pub species: &'a [String],
    pub ids: Quantity<'a>,
    pub positions: Quantity<'a>,
    /// Points of a grid have none.
    pub images: Option<Quantity<'a>>,
    pub wrapped: Wrapped,
    pub quantities: Vec<Quantity<'a>>,
}

impl Snapshot<'_> {
    pub fn id(&self, row: usize) -> u64 {
        self.ids.get(row, 0).to_integer().unwrap_or(0) as u64
    }

    fn image(&self, row: usize) -> [i32; 3] {
        self.images.as_ref().map_or([0; 3], |images| [0, 1, 2].map(|axis| images.get(row, axis).to_f64() as i32))
    }

    /// The wrapped position and its image.
    pub fn place(&self, row: usize) -> (Vec3, [i32; 3]) {
        let stored = |axis| if axis < self.positions.width() { self.positions.get(row, axis).to_f64() } else { 0.0 };
        match self.wrapped.binary_search_by_key(&row, |wrapped| wrapped.0) {
            Ok(found) => (self.wrapped[found].1, self.wrapped[found].2),
            Err(_) => (VecN(std::array::from_fn(stored)), self.image(row)),
        }
    }

    /// The particles themselves stay as they are: wrapping them now would change the bits of the run.
    pub fn wrap<R: Real, const D: usize>(&mut self, geometry: &Geometry) {
        let (limits, is_upright) = (Limits::<R, D>::of(geometry), geometry.is_upright());
        let planes: [_; D] = std::array::from_fn(|axis| self.positions.planes[axis].bytes);
        let wrapped = (0..self.len).filter_map(|row| {
            let mut position = VecN(planes.map(|plane| {
                R::of(match R::BYTES {
                    4 => f32::from_ne_bytes(plane.as_chunks().0[row]).into(),
                    _ => f64::from_ne_bytes(plane.as_chunks().0[row]),
                })
            }));
            if is_upright && limits.contains(position) {
                return None;
            }
            let ((turns, is_usable, _), mut image) = (limits.turns(geometry, position), self.image(row));
            (is_usable && turns != [0; 3] && limits.wrap(geometry, turns, &mut position, &mut image))
                .then(|| (row, lift(position), image))
        });
        self.wrapped = wrapped.collect();
    }

    /// The quantity of this name, or of another for the same.
    pub fn quantity(&self, name: &str, widths: RangeInclusive<usize>) -> Result<Option<&Quantity<'_>>> {
        let found = super::names::find(&self.quantities, |quantity| &quantity.name, name);
        match found.filter(|found| !widths.contains(&found.width())) {
            Some(found) => Err(error!(
                Input,
                "{} has {} components, so it cannot be the {name}",
                quoted(&found.name),
                found.width()
            )),
            None => Ok(found),
        }
    }
}
