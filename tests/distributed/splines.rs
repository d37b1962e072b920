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

/// A periodic image of a point, as an ion sees it.
struct Image {
    weight: f64,
    /// That of the weight, by the ion's position.
    gradient: Vec2,
    /// The vector from the ion to the image.
    offset: Vec2,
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
        let images = |ion: &Ion, index: [i64; 2]| -> Vec<Image> {
            let image = |[a, b]: [i64; 2]| {
                let offset = mesh.position([index[0] + 7 * a, index[1] + 5 * b]) - ion.x;
                let [u, v] = (to_indices * -offset).0;
                let gradient = to_indices[0] * (b_spline(points, u, 1) * b_spline(points, v, 0))
                    + to_indices[1] * (b_spline(points, u, 0) * b_spline(points, v, 1));
                Image { weight: b_spline(points, u, 0) * b_spline(points, v, 0), gradient, offset }
            };
            indices([-1..2, -1..2]).into_iter().map(image).collect()
        };
        let weigh = |ion: &Ion, index| {
            let add = |(weight, gradient), image: &Image| (weight + image.weight, gradient + image.gradient);
            images(ion, index).iter().fold((0.0, Vec2::ZERO), add)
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

        grid.interpolate_affine(scheme, Node::CHARGE, &mut ions, (Ion::VALUE, Ion::GRADIENT))?;
        // The least-squares fit, from its normal equations.
        let fit = |ion: &Ion| {
            let mut value = 0.0;
            let mut moment = Vec2::ZERO;
            let mut inertia = Mat2::ZERO;
            for &(index, charge) in &charges {
                for Image { weight, offset, .. } in images(ion, index) {
                    value += weight * charge;
                    moment += offset * (weight * charge);
                    inertia += Mat2::outer(offset, offset) * weight;
                }
            }
            Ion { value, gradient: inertia.inverse() * moment, ..*ion }
        };
        let fitted: Vec<_> = all.iter().map(fit).collect();
        for entry in ions.entries()? {
            let Ion { value, gradient, .. } = fitted[entry.id as usize];
            let error = (entry.particle.value - value).abs() + (entry.particle.gradient - gradient).norm();
            assert_close(error, 0.0, 1e-9, (scheme, entry.id));
        }

        let sum_at = |index, share: fn(&Ion, Image) -> f64| -> f64 {
            fitted.iter().flat_map(|ion| images(ion, index).into_iter().map(move |image| share(ion, image))).sum()
        };
        grid.deposit_affine(scheme, &mut ions, (Ion::VALUE, Ion::GRADIENT), Node::CHARGE)?;
        for (index, node) in grid.entries()? {
            let expected = sum_at(index, |ion, image| image.weight * (ion.value + ion.gradient.dot(image.offset)));
            assert_close(node.charge, expected, 1e-9, (scheme, index));
        }
        grid.deposit_divergence(scheme, &mut ions, Ion::GRADIENT, Node::CHARGE)?;
        for (index, node) in grid.entries()? {
            let expected = sum_at(index, |ion, image| -ion.gradient.dot(image.gradient));
            assert_close(node.charge, expected, 1e-9, (scheme, index));
        }
    }
    assert_error(Scheme::b_spline(8), ErrorKind::Input, "1 to 7 points");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![splines_match_their_formula_in_a_tilted_box]);
}
