//! The conditions of single properties on single faces.
//!
//! They need no messages. After the halo has been copied, a rank has the mirror image of each of its points beyond a face
//! among those that it stores. One call takes a line across an axis, from the faces outward, so a halo may be wider than
//! the grid. A deposit goes the same way back.

#![allow(unsafe_code)]

use super::field::Field;
use crate::backend::{Plain, Work};
use crate::error::{Result, require};
use crate::grid::extent::{ends, lengths, starts, volume};
use crate::grid::mesh::{AxisKind, Mesh};
use crate::grid::strides::Strides;
use crate::kernel::raw::Raw;
use crate::kernel::scalar::Scalar;
use crate::math::Real;
use crate::storage::ColumnMask;
use corpuscle_macros::{Aggregate, helper, kernel};
use std::hash::{Hash, Hasher};

/// One face of a grid's box, by its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Face {
    /// The face before point 0.
    Low(usize),
    /// The face after the last point.
    High(usize),
}

impl Face {
    pub(crate) fn axis(self) -> usize {
        match self {
            Self::Low(axis) | Self::High(axis) => axis,
        }
    }
}

pub(crate) struct FaceRule {
    pub column: usize,
    pub face: Face,
    pub is_gradient: bool,
    /// Those of the value, or of the gradient.
    pub components: Vec<f64>,
}

impl Hash for FaceRule {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.column, self.face, self.is_gradient).hash(hasher);
        self.components.iter().for_each(|component| component.to_bits().hash(hasher));
    }
}

/// They are in the order of their columns and faces, so that ranks can compare them.
#[derive(Default, Hash)]
pub(crate) struct FaceRules(Vec<FaceRule>);

/// What a face does to a property.
#[derive(Aggregate, Clone, Copy, PartialEq)]
enum Reflection {
    /// The halo stays as the axis has filled it.
    Unset,
    /// The value is fixed.
    Odd,
    /// The gradient is fixed.
    Even,
}

/// The lines of a rank's stored points across one axis. Side 0 is the low face.
#[derive(Aggregate, Clone, Copy)]
struct Across<const D: usize> {
    axis: usize,
    starts: [i64; D],
    /// The lines along each other axis, and 1.
    counts: [i64; D],
    end: i64,
    strides: Strides<D>,
    len: i64,
    halo: i64,
    /// Otherwise the first layer of the halo lies on the face.
    is_centred: bool,
    spacing: f64,
    reflections: [Reflection; 2],
}

#[helper]
impl<const D: usize> Across<D> {
    /// The row that a line has at index 0.
    fn base(&self, line: usize) -> i64 {
        let mut index = self.starts;
        let mut rest = line as i64;
        for axis in 0..D {
            index[axis] = if axis == self.axis { 0 } else { index[axis] + rest % self.counts[axis] };
            rest /= self.counts[axis];
        }
        self.strides.row(index) as i64
    }

    /// The row that is so many points in from the first of a side, if it is stored. The halo has negative depths.
    fn row(&self, base: i64, side: usize, depth: i64) -> Option<usize> {
        let index = if side == 0 { depth } else { self.len - 1 - depth };
        let is_stored = self.starts[self.axis] <= index && index < self.end;
        if is_stored { Some((base + index * self.strides.steps[self.axis]) as usize) } else { None }
    }

    /// The depth of what a layer of the halo is the image of. A layer on the face takes the first point.
    fn mirrored(&self, layer: i64) -> i64 {
        if self.is_centred { layer - 1 } else { (layer - 2).max(0) }
    }
}

/// `givens` are the value or the gradient on each side.
#[kernel(index)]
unsafe fn impose<S: Real, const D: usize>(line: usize, across: &Across<D>, plane: Raw<S>, givens: [f64; 2]) {
    let base = across.base(line);
    for layer in 1..across.halo + 1 {
        for side in 0..2 {
            let Some(row) = across.row(base, side, -layer) else { continue };
            let depth = across.mirrored(layer);
            let inside = plane.get(across.row(base, side, depth).unwrap()).to_f64();
            let rise = givens[side] * across.spacing;
            let is_on_face = !across.is_centred && layer == 1;
            let value = match across.reflections[side] {
                Reflection::Unset => plane.get(row).to_f64(),
                Reflection::Odd if is_on_face => givens[side],
                Reflection::Odd => 2.0 * givens[side] - inside,
                // The parabola through the first two points has the gradient on the face.
                Reflection::Even => match across.row(base, side, 1) {
                    Some(second) if is_on_face && across.len > 1 => {
                        inside + (inside - plane.get(second).to_f64() + 2.0 * rise) / 3.0
                    }
                    _ => inside + rise * (layer + depth) as f64,
                },
            };
            plane.set(row, S::of(value));
        }
    }
}

/// Moves the sums beyond the faces to their mirror images.
#[kernel(index)]
unsafe fn reflect<const D: usize>(line: usize, across: &Across<D>, plane: Raw<i64>) {
    let base = across.base(line);
    for layer in (1..across.halo + 1).rev() {
        for side in 0..2 {
            let Some(row) = across.row(base, side, -layer) else { continue };
            let sign = match across.reflections[side] {
                Reflection::Unset => 0,
                // A share on the face is its own image.
                Reflection::Odd if !across.is_centred && layer == 1 => 0,
                Reflection::Odd => -1,
                Reflection::Even => 1,
            };
            let inside = across.row(base, side, across.mirrored(layer)).unwrap();
            plane.set(inside, plane.get(inside) + sign * plane.get(row));
            plane.set(row, 0);
        }
    }
}

impl FaceRules {
    pub fn iter(&self) -> impl Iterator<Item = &FaceRule> {
        self.0.iter()
    }

    pub(super) fn find(&self, column: usize, face: Face) -> Option<&FaceRule> {
        self.iter().find(|rule| rule.column == column && rule.face == face)
    }

    /// The columns that have any.
    pub(in crate::grid) fn columns(&self) -> ColumnMask {
        self.iter().fold(0, |mask, rule| mask | 1 << rule.column)
    }

    pub(super) fn has_axis(&self, axis: usize) -> bool {
        self.iter().any(|rule| rule.face.axis() == axis)
    }

    /// Whether a column has a point on a face whose value follows from two inside.
    pub(in crate::grid) fn extrapolates<const D: usize>(&self, mesh: &Mesh<D>, column: usize) -> bool {
        let is_on_points = |rule: &FaceRule| mesh.axis_kind(rule.face.axis()) == AxisKind::Open;
        self.iter().any(|rule| rule.column == column && rule.is_gradient && is_on_points(rule))
    }

    fn of_axis(&self, column: usize, axis: usize) -> [Option<&FaceRule>; 2] {
        [Face::Low(axis), Face::High(axis)].map(|face| self.find(column, face))
    }

    /// Returns the lines and their number, unless the rank has nothing to do across this axis.
    fn across<const D: usize>(&self, column: usize, axis: usize, field: &Field<D>) -> Option<(Across<D>, Work)> {
        let Field { mesh, patch, table, .. } = field;
        let rules = self.of_axis(column, axis);
        let stored = &patch.stored;
        let len = mesh.shape[axis] as i64;
        let passes_a_face = stored[axis].start < 0 || stored[axis].end > len;
        if rules.iter().all(Option::is_none) || !passes_a_face || volume(stored) == 0 {
            return None;
        }
        assert!(patch.rows <= table.len());
        let is_centred = mesh.axis_kind(axis) == AxisKind::ZeroFlux;
        let reflections = rules.map(|rule| match rule {
            Some(rule) if !rule.is_gradient => Reflection::Odd,
            None if !is_centred => Reflection::Unset,
            _ => Reflection::Even,
        });
        let mut counts = lengths(stored);
        counts[axis] = 1;
        let across = Across {
            axis,
            starts: starts(stored),
            counts,
            end: ends(stored)[axis],
            strides: patch.strides,
            len,
            halo: mesh.halo as i64,
            is_centred,
            spacing: mesh.spacing()[axis],
            reflections,
        };
        Some((across, Work::heavy(counts.iter().product::<i64>() as usize)))
    }

    /// Applies the conditions of a column to the sums of a deposit into it, which are the one column of another field.
    pub(in crate::grid) fn reflect_shares<const D: usize>(&self, column: usize, sums: &mut Field<D>) -> Result<()> {
        let (first, limbs) = sums.table.raw_scalars::<i64>(0);
        for (across, work) in (0..D).filter_map(|axis| self.across(column, axis, sums)) {
            for limb in 0..limbs {
                // SAFETY: each call has a line of stored points of its own, and the field is borrowed mutably.
                sums.context.device.run_with(work, unsafe { reflect(&across, first.plane(limb)) }, Plain)?;
            }
        }
        Ok(())
    }
}

impl<const D: usize> Field<D> {
    pub(crate) fn set_face_rule(&mut self, rule: FaceRule) -> Result<()> {
        let axis = rule.face.axis();
        require!(axis < D, "there is no axis {axis} in a grid of rank {D}");
        require!(self.mesh.axis_kind(axis) != AxisKind::Periodic, "axis {axis} is periodic, so it has no faces");
        let column = &self.table.columns[rule.column];
        let is_all = |float: Scalar| column.scalars.iter().all(|scalar| *scalar == float);
        let fits = (is_all(Scalar::F32) || is_all(Scalar::F64)) && column.scalars.len() == rule.components.len();
        require!(
            fits && rule.components.iter().all(|component| component.is_finite()),
            "the condition of `{}` on {:?} is {:?}: it needs a finite number for each component",
            column.info.name,
            rule.face,
            rule.components
        );
        self.halo.invalidate(1 << rule.column);
        let rules = &mut self.faces.0;
        match rules.binary_search_by_key(&(rule.column, rule.face), |known| (known.column, known.face)) {
            Ok(place) => rules[place] = rule,
            Err(place) => rules.insert(place, rule),
        }
        Ok(())
    }

    /// Applies the conditions of these columns to their halo, which has just been copied.
    pub(super) fn impose_face_rules(&mut self, columns: ColumnMask) -> Result<()> {
        let columns = columns & self.faces.columns();
        for column in (0..self.table.columns.len()).filter(|column| columns >> column & 1 != 0) {
            match self.table.columns[column].scalars.first() {
                Some(Scalar::F32) => self.impose_on::<f32>(column)?,
                _ => self.impose_on::<f64>(column)?,
            }
        }
        Ok(())
    }

    fn impose_on<S: Real>(&mut self, column: usize) -> Result<()> {
        let (first, components) = self.table.raw_scalars::<S>(column);
        for (across, work) in (0..D).filter_map(|axis| self.faces.across(column, axis, self)) {
            let rules = self.faces.of_axis(column, across.axis);
            for component in 0..components {
                let givens = rules.map(|rule| rule.map_or(0.0, |rule| rule.components[component]));
                // SAFETY: each call has a line of stored points of its own, and the field is borrowed mutably.
                let kernel = unsafe { impose(&across, first.plane(component), givens) };
                self.context.device.run_with(work, kernel, Plain)?;
            }
        }
        Ok(())
    }
}
