//! Wide B-splines, and transfers in tilted boxes.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::grids::indices;
use crate::named;
use corpuscle::numerics::Mat2;
use corpuscle::{Aggregate, Context, Domain, ErrorKind, Grid, Mesh, Particles, Result, Scheme, Vec2};

#[derive(Aggregate, Clone, Copy)]
pub struct Ion {
    #[position]
    pub x: Vec2,
    pub charge: f64,
    pub value: f64,
    pub gradient: Vec2,
}

#[derive(Aggregate, Clone, Copy)]
pub struct Node {
    pub charge: f64,
}

/// The B-spline over so many points, or its derivative, as a sum of truncated powers.
fn b_spline(points: usize, x: f64, derivatives: usize) -> f64 {
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    let power = points - 1 - derivatives;
    let term = |k: usize| {
        let binomial = factorial(points) / (factorial(k) * factorial(points - k));
        (-1.0_f64).powi(k as i32) * binomial * (x + 0.5 * points as f64 - k as f64).max(0.0).powi(power as i32)
    };
    if 2.0 * x.abs() < points as f64 { (0..=points).map(term).sum::<f64>() / factorial(power) } else { 0.0 }
}

fn splines_match_their_formula_in_a_tilted_box(context: &Context) -> Result<()> {
    let edges = [Vec2::new(3.0, 0.5), Vec2::new(-1.0, 2.0)];
    let domain = Domain::tilted([0.5, -1.0], edges);
    let mesh = Mesh::new(domain, [7, 5]).halo(4);
    let to_indices = Mat2::from_columns(mesh.steps()).inverse();
    let dice = &mut Dice::new(7);
    let place =
        |dice: &mut Dice| domain.origin() + edges[0] * dice.between(0.0, 1.0) + edges[1] * dice.between(0.0, 1.0);
    let all: Vec<_> = (0..30).map(|_| Ion { x: place(dice), charge: dice.between(-1.0, 1.0), ..Ion::zero() }).collect();
    let mut ions = Particles::new(context, domain)?;
    for (id, ion) in (0..).zip(&all).filter(|_| context.rank() == 0) {
        ions.push_with_id(id, *ion)?;
    }
    let mut grid = Grid::<Node, 2>::new(context, mesh)?;

    for points in 3..=7 {
        // The weight of a point and its images for an ion, and the gradient of that.
        let weigh = |ion: &Ion, index: [i64; 2]| {
            let mut weight = 0.0;
            let mut gradient = Vec2::ZERO;
            for [a, b] in indices([-1..2, -1..2]) {
                let [u, v] = (to_indices * (ion.x - mesh.position([index[0] + 7 * a, index[1] + 5 * b]))).0;
                weight += b_spline(points, u, 0) * b_spline(points, v, 0);
                gradient += to_indices[0] * (b_spline(points, u, 1) * b_spline(points, v, 0));
                gradient += to_indices[1] * (b_spline(points, u, 0) * b_spline(points, v, 1));
            }
            (weight, gradient)
        };
        let charge_at = |index| all.iter().map(|ion| ion.charge * weigh(ion, index).0).sum::<f64>();
        let charges: Vec<_> = indices([0..7, 0..5]).into_iter().map(|index| (index, charge_at(index))).collect();
        let scheme = Scheme::b_spline(points)?;
        grid.deposit(scheme, &mut ions, Ion::CHARGE, Node::CHARGE)?;
        for (index, node) in grid.entries()? {
            assert_close(node.charge, charges[(index[0] + 7 * index[1]) as usize].1, 1e-10, (scheme, index));
        }
        grid.interpolate(scheme, Node::CHARGE, &mut ions, Ion::VALUE)?;
        grid.interpolate_gradient(scheme, Node::CHARGE, &mut ions, Ion::GRADIENT)?;
        for entry in ions.entries()? {
            let mut ion = entry.particle;
            for &(index, charge) in &charges {
                let (weight, gradient) = weigh(&ion, index);
                ion.value -= charge * weight;
                ion.gradient -= gradient * charge;
            }
            assert_close(ion.value.abs() + ion.gradient.norm(), 0.0, 1e-9, (scheme, entry.id));
        }
    }
    assert_error(Scheme::b_spline(8), ErrorKind::Input, "1 to 7 points");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![splines_match_their_formula_in_a_tilted_box]);
}
