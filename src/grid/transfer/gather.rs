//! The kernel that interpolates all components of a property.
//!
//! It reads the grid without checks, since a check between two loads keeps a GPU from having both under way. That rests
//! on `Spread`, whose clouds stay among the stored points.

#![allow(unsafe_code)]

use super::alignment::TransferSettings;
use super::cloud::{Spread, Weights, points_along};
use super::scheme::with_points;
use crate::backend::{Plain, Work};
use crate::error::Result;
use crate::grid::dense::Field;
use crate::kernel::raw::Raw;
use crate::math::{Real, VecN};
use crate::particles::Store;
use corpuscle_macros::{helper, kernel};

/// Sums along one axis after the other, which takes fewer registers than a weight for each point.
#[helper]
unsafe fn weighted_sum<S: Real, const D: usize, const POINTS: usize>(
    spread: &Spread<D, POINTS>,
    corner: usize,
    weights: &Weights<POINTS>,
    values: Raw<S>,
) -> f64 {
    let mut total = 0.0;
    for k in 0..const { points_along(2, D, POINTS) } {
        // Unlike 0.0, this changes no sum, so the compiler can leave the first addition out.
        let mut layer = -0.0;
        for j in 0..const { points_along(1, D, POINTS) } {
            let first = corner + spread.rows_to_line(j, k);
            let mut line = -0.0;
            for i in 0..POINTS {
                line += weights[0][i] * values.get(first + i).to_f64();
            }
            layer += weights[1][j] * line;
        }
        total += weights[2][k] * layer;
    }
    total
}

/// `results` has a plane for each component of `values`, or for a gradient one for each axis of each. `IS_FIT` asks for
/// the gradient of the best affine fit, in place of that of the interpolation.
#[kernel(index)]
unsafe fn interpolate<
    R: Real,
    S: Real,
    const D: usize,
    const POINTS: usize,
    const IS_GRADIENT: bool,
    const IS_FIT: bool,
>(
    row: usize,
    spread: &Spread<D, POINTS>,
    positions: Raw<VecN<R, D>>,
    components: usize,
    values: Raw<S>,
    results: Raw<S>,
) {
    let cloud = spread.cloud(positions.get(row));
    let mut slopes = if IS_FIT { spread.fitting_slopes(&cloud) } else { cloud.slopes };
    for axis in 0..D {
        let per_length = spread.layers[axis].distance.recip();
        for point in 0..POINTS {
            slopes[axis][point] *= per_length;
        }
    }
    for component in 0..components {
        let plane = values.plane(component);
        if IS_GRADIENT {
            // With no store among them, the sums for all axes share their loads.
            let mut rates = VecN::<f64, D>::ZERO;
            for axis in 0..D {
                let mut weights = cloud.weights;
                weights[axis] = slopes[axis];
                rates[axis] = weighted_sum(spread, cloud.corner, &weights, plane);
            }
            let gradient = spread.gradient(rates).cast::<S>();
            for axis in 0..D {
                results.plane(D * component + axis).set(row, gradient[axis]);
            }
        } else {
            results.plane(component).set(row, S::of(weighted_sum(spread, cloud.corner, &cloud.weights, plane)));
        }
    }
}

/// Sets a column of the particles to the values or the gradients of one of the grid, whose halo must be current.
pub(super) fn gather<R: Real, S: Real, const D: usize, const IS_GRADIENT: bool, const IS_FIT: bool>(
    field: &Field<D>,
    transfer: TransferSettings,
    particles: &mut Store,
    column: usize,
) -> Result<()> {
    let Store { table, columns, .. } = particles;
    assert!(table.device.id == field.table.device.id && column != columns.position);
    table.launch(1 << columns.position, 1 << column, 0..table.len(), |table| {
        let positions = table.raw(columns.position);
        let (values, components) = field.table.raw_scalars(transfer.grid_column);
        let (results, result_planes) = table.raw_scalars(column);
        assert!(result_planes == if IS_GRADIENT { D * components } else { components });
        with_points!(transfer.scheme, |POINTS| {
            let spread = Spread::new(field, transfer.scheme);
            // SAFETY: the grid has the points of every cloud, in each of these planes. Each call writes its own row, of a
            // column that none reads.
            let kernel = unsafe {
                interpolate::<R, S, D, POINTS, IS_GRADIENT, IS_FIT>(&spread, positions, components, values, results)
            };
            table.device.run_with(Work::heavy(table.len()), kernel, Plain)
        })
    })
}
