//! Restriction and prolongation against sums over all points.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::grids::indices;
use crate::named;
use crate::splines::Ion;
use corpuscle::boundary::{Condition, Face};
use corpuscle::{
    Aggregate, All, Balancer, Context, Domain, ErrorKind, Grid, Mesh, Particles, Point, Random, Result, SparseGrid,
    Vec2, helper, kernel,
};

const BACKGROUND: [f64; 2] = [0.25, -2.0];

#[helper]
fn is_in_pattern(index: [i64; 2]) -> bool {
    (index[0] / 3 + 2 * (index[1] / 9)) % 7 < 2
}

#[helper]
fn noise(index: [i64; 2]) -> [f64; 2] {
    [Random::new(1, index[0] as u64, index[1] as u64).uniform(), 1.0]
}

#[kernel]
fn fill(value: &mut [f64; 2], #[index] point: Point<2>) {
    *value = noise(point.index);
}

#[kernel]
fn fill_pattern(value: &mut [f64; 2], #[index] point: Point<2>) -> bool {
    *value = noise(point.index);
    is_in_pattern(point.index)
}

#[kernel]
fn cost(_ion: &Ion) -> f64 {
    1.0
}

/// Along one axis, each point of the source with its weight for a point of the target. An index past an open face stays so.
fn weights(source: &Mesh<2>, target: &Mesh<2>, axis: usize, index: i64, averages: bool) -> Vec<(i64, f64)> {
    let len = source.shape()[axis] as i64;
    let place = |mesh: &Mesh<2>, index: i64| mesh.position([index; 2])[axis];
    let [from, to] = [source, target].map(|mesh| mesh.spacing()[axis]);
    let weigh = |other: i64| {
        let distance = (place(source, other) - place(target, index)).abs();
        if averages { (0.5 * (from + to) - distance).min(from.min(to)) / to } else { 1.0 - distance / from }
    };
    let is_mirrored = place(source, 0) < 0.75 * from;
    let inside = |other: i64| match source.domain().periodic_axes()[axis] {
        true => other.rem_euclid(len),
        false if averages || is_mirrored => other.clamp(0, len - 1),
        false => other,
    };
    (-len..2 * len + 1).map(|other| (inside(other), weigh(other))).filter(|&(_, weight)| weight > 1e-12).collect()
}

fn taps(source: &Mesh<2>, target: &Mesh<2>, index: [i64; 2], averages: bool) -> Vec<([i64; 2], f64)> {
    let [first, second] = [0, 1].map(|axis| weights(source, target, axis, index[axis], averages));
    first.iter().flat_map(|&(i, u)| second.iter().map(move |&(j, v)| ([i, j], u * v))).collect()
}

fn resolution_changes_match_a_serial_sum(context: &Context) -> Result<()> {
    let dice = &mut Dice::new(5);
    let shapes = [([16, 24], [8, 12]), ([37, 19], [11, 10]), ([5, 3], [26, 41]), ([40, 33], [1, 2]), ([9, 9], [9, 17])];
    for (from, to) in shapes.into_iter().chain(shapes) {
        let domain = Domain::open([0.0; 2], [2.0, 3.0]).with_periodic([dice.flip(), dice.flip()]);
        let [source, target] = [from, to]
            .map(|shape| Mesh::new(domain, shape))
            .map(|mesh| if dice.flip() { mesh.cell_centered() } else { mesh });
        let mut dense = Grid::new(context, source)?;
        dense.for_each(fill())?;
        let mut sparse = SparseGrid::new(context, source, BACKGROUND)?;
        sparse.fill(from.map(|len| 0..len as i64), fill_pattern())?;
        sparse.balance(1.0)?;

        // The target's borders follow a crowd in one corner.
        let mut crowd = Particles::new(context, domain)?;
        for k in (0..40).filter(|_| context.rank() == 0) {
            crowd.push(Ion { x: Vec2::new(0.02 * f64::from(k), 2.9 - 0.03 * f64::from(k * 7 % 40)), ..Ion::zero() })?;
        }
        Balancer::new().weigh(&mut crowd, cost()).balance(1.0)?;
        let mut dense_target = Grid::<[f64; 2], 2>::new(context, target.halo(0))?;
        dense_target.align_with(&mut crowd)?;
        let mut sparse_target = SparseGrid::new(context, target, [9.0; 2])?;

        let is_covered =
            |&index: &[i64; 2]| taps(&source, &target, index, true).iter().any(|&(tap, _)| is_in_pattern(tap));
        let covered = indices(to.map(|len| 0..len as i64)).into_iter().filter(is_covered).count();
        assert_eq!(sparse_target.cover(&mut sparse)?, covered as u64, "{source:?} to {target:?}");
        assert!(sparse_target.entries()?.all(|(index, value)| is_covered(&index) && value == [9.0; 2]));

        for (averages, is_sparse) in [(true, false), (true, true), (false, false), (false, true)] {
            match (averages, is_sparse) {
                (true, false) => {
                    dense_target.restrict(&mut dense, All, All).and(sparse_target.restrict(&mut dense, All, All))
                }
                (true, true) => {
                    dense_target.restrict(&mut sparse, All, All).and(sparse_target.restrict(&mut sparse, All, All))
                }
                (false, false) => {
                    dense_target.prolong(&mut dense, All, All).and(sparse_target.prolong(&mut dense, All, All))
                }
                (false, true) => {
                    dense_target.prolong(&mut sparse, All, All).and(sparse_target.prolong(&mut sparse, All, All))
                }
            }?;
            let value_at = |tap: [i64; 2]| match (0..2).all(|axis| (0..from[axis] as i64).contains(&tap[axis])) {
                true if !is_sparse || is_in_pattern(tap) => noise(tap),
                _ if is_sparse => BACKGROUND,
                _ => [0.0; 2],
            };
            for (index, value) in dense_target.entries()?.chain(sparse_target.entries()?) {
                for (component, value) in value.into_iter().enumerate() {
                    let terms = taps(&source, &target, index, averages)
                        .into_iter()
                        .map(|(tap, weight)| weight * value_at(tap)[component]);
                    assert_close(value, terms.sum(), 1e-11, (source, target, index, averages, is_sparse));
                }
            }
        }
    }
    Ok(())
}

#[kernel]
fn ramp(value: &mut f64, #[index] point: Point<2>) {
    *value = 1.0 + 2.0 * point.position[0];
}

fn resolution_follows_the_faces_and_names_mistakes(context: &Context) -> Result<()> {
    let mesh = |shape| Mesh::new(Domain::open([0.0; 2], [1.0; 2]), shape).cell_centered();
    let mut coarse = Grid::new(context, mesh([3, 7]))?;
    coarse.for_each(ramp())?;
    coarse.set_boundary(Face::Low(0), All, Condition::Value(1.0))?;
    coarse.set_boundary(Face::High(0), All, Condition::Gradient(2.0))?;
    let mut fine = Grid::<f64, 2>::new(context, mesh([20, 9]).halo(0))?;
    fine.prolong(&mut coarse, All, All)?;
    for (index, value) in fine.entries()? {
        assert_close(value, 1.0 + 2.0 * fine.mesh().position(index)[0], 1e-14, index);
    }
    assert_error(coarse.prolong(&mut fine, All, All), ErrorKind::Input, "needs a halo");
    fine.deform(Domain::open([0.0; 2], [1.0, 2.0]))?;
    assert_error(coarse.restrict(&mut fine, All, All), ErrorKind::Input, "different boxes");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![resolution_changes_match_a_serial_sum, resolution_follows_the_faces_and_names_mistakes],
    );
}
