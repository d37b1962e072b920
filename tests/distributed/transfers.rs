//! Between particles and grids.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::grids::{indices, is_odd_one};
use crate::mix_ups::{assert_mixed_up, assert_refused};
use crate::named;
use corpuscle::Scheme::{CloudInCell, M4Prime, Nearest, TriangularCloud};
use corpuscle::{
    Aggregate, All, Balancer, Context, Domain, Entry, ErrorKind, Grid, Lattice, Mesh, Particles, Point, Random, Reduce,
    Result, Scheme, Shape, Stencil, Vec2, Vec3, helper, kernel,
};

#[derive(Aggregate, Clone, Copy)]
struct Mote {
    #[position]
    x: Vec2,
    charges: [f64; 2],
    value: f64,
    gradient: Vec2,
}

const ORDERS: [(Scheme, usize); 4] = [(Nearest, 1), (CloudInCell, 2), (TriangularCloud, 2), (M4Prime, 3)];
const SIDES: [f64; 2] = [6.0, 4.5];

/// The monomials up to degree 2, of the distance from a corner of the periodic box.
#[helper]
fn monomials(position: Vec2, charge: f64) -> [f64; 6] {
    let x = position[0] - SIDES[0] * (position[0] / SIDES[0]).round();
    let y = position[1] - SIDES[1] * (position[1] / SIDES[1]).round();
    [charge, charge * x, charge * y, charge * x * x, charge * x * y, charge * y * y]
}

#[kernel]
fn mote_moments(mote: &Mote) -> [[f64; 6]; 2] {
    [monomials(mote.x, mote.charges[0]), monomials(mote.x, mote.charges[1])]
}

#[kernel]
fn grid_moments(charges: &[f64; 2], #[index] point: Point<2>) -> [[f64; 6]; 2] {
    [monomials(point.position, charges[0]), monomials(point.position, charges[1])]
}

#[kernel]
fn drift(mote: &mut Mote, by: f64) {
    mote.x += Vec2::new(by, -by);
}

#[kernel]
fn cost(_: &Mote) -> f64 {
    1.0
}

/// A cloud around the corner, so over all periodic borders and several ranks.
fn cloud(context: &Context, domain: Domain<2>) -> Result<Particles<Mote>> {
    let mut motes = Particles::new(context, domain)?;
    let mut dice = Dice::new(3);
    for id in (0..200).filter(|_| context.rank() == 0) {
        let x = if id < 9 {
            Vec2::new(0.25 * (id % 3) as f64, -0.125 * (id / 3) as f64)
        } else {
            Vec2::new(dice.between(-1.0, 1.0), dice.between(-1.0, 1.0))
        };
        motes
            .push_with_id(id, Mote { x, charges: [dice.between(0.0, 1.0), dice.between(-1e6, 1e6)], ..Mote::zero() })?;
    }
    Ok(motes)
}

fn assert_moments(found: [[f64; 6]; 2], expected: [[f64; 6]; 2], order: usize, scheme: Scheme) {
    for (k, (component, scale)) in (0..order * (order + 1) / 2).flat_map(|k| [(k, (0, 1.0)), (k, (1, 1e6))]) {
        assert_close(found[component][k], expected[component][k], 1e-12 * scale, (scheme, k));
    }
}

#[kernel]
fn on_point(mote: &mut Mote, #[near] grid: Stencil<[f64; 2], 2>) -> bool {
    mote.charges = grid.get([0, 0]);
    mote.charges[0] != 0.0
}

fn deposits_conserve_their_moments(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], SIDES);
    for ((scheme, order), halo) in ORDERS.into_iter().zip([1, 3, 2, 2]) {
        let mut motes = cloud(context, domain)?;
        let mut grid = Grid::<[f64; 2], 2>::new(context, Mesh::new(domain, [24, 19]).halo(halo))?;
        for step in 0..3 {
            grid.deposit(scheme, &mut motes, Mote::CHARGES, corpuscle::Property::new())?;
            let expected = motes.reduce(mote_moments())?;
            // The grid follows the particles to their new ranks.
            Balancer::new().weigh(&mut motes, cost()).balance(if step == 1 { 1.0 } else { 1e9 })?;
            grid.align_with(&mut motes)?;
            assert_moments(grid.reduce(grid_moments())?, expected, order, scheme);
            motes.for_each(drift(0.15))?;
        }
        let before = grid.reduce(grid_moments())?;
        let count = motes.remesh(&mut grid, All, on_point())?;
        assert!(count == motes.count()? && (50..200).contains(&count));
        assert_moments(motes.reduce(mote_moments())?, before, 3, scheme);
    }
    Ok(())
}

#[helper]
fn polynomial(position: Vec2, factors: [f64; 6]) -> f64 {
    let terms = monomials(position, 1.0);
    let mut sum = 0.0;
    for k in 0..6 {
        sum += factors[k] * terms[k];
    }
    sum
}

#[kernel]
fn set_polynomial(value: &mut f64, #[index] point: Point<2>, factors: [f64; 6]) {
    *value = polynomial(point.position, factors);
}

fn interpolation_is_exact_to_its_order(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], SIDES);
    let mut motes = cloud(context, domain)?;
    let mut grid = Grid::<f64, 2>::new(context, Mesh::new(domain, [24, 19]).halo(2))?;
    for (scheme, order) in ORDERS {
        let f: [f64; 6] = std::array::from_fn(|k| if k < order * (order + 1) / 2 { 1.5 - k as f64 } else { 0.0 });
        grid.for_each(set_polynomial(f))?;
        grid.interpolate(scheme, corpuscle::Property::new(), &mut motes, Mote::VALUE)?;
        grid.interpolate_gradient(scheme, corpuscle::Property::new(), &mut motes, Mote::GRADIENT)?;
        for Mote { x: position, value, gradient, .. } in motes.entries()?.map(|entry| entry.particle) {
            let [_, x, y, ..] = monomials(position, 1.0);
            assert_close(value, polynomial(position, f), 1e-12, scheme);
            assert_close(
                (gradient - Vec2::new(f[1] + 2.0 * f[3] * x + f[4] * y, f[2] + f[4] * x + 2.0 * f[5] * y)).norm(),
                0.0,
                1e-11,
                scheme,
            );
        }
    }
    Ok(())
}

#[derive(Aggregate)]
struct Charged {
    charge: f64,
}

fn deposits_do_not_depend_on_their_order(context: &Context) -> Result<()> {
    let domain = Domain::open([0.0; 2], [4.0; 2]);
    let mut grid = Grid::<Charged, 2>::new(context, Mesh::new(domain, [4, 4]).halo(2).zero_flux([true; 2]))?;
    for first in 0..3 {
        let mut motes = Particles::new(context, domain)?;
        for k in (0..3).filter(|k| k % context.ranks() == context.rank()) {
            motes.push(Mote { x: Vec2::new(1.5, 2.5), value: [1e16, 1.0, -1e16][(first + k) % 3], ..Mote::zero() })?;
        }
        grid.deposit(CloudInCell, &mut motes, Mote::VALUE, Charged::CHARGE)?;
        assert!(
            grid.to_vec(Charged::CHARGE)?
                .into_iter()
                .eq(indices(grid.local_ranges()).iter().map(|&index| f64::from(index == [1, 2])))
        );
    }
    // A mirror gives back what falls beyond it, also from particles on the faces.
    let mut motes = Particles::new(context, domain)?;
    [[0.0, 0.0], [4.0, 0.1], [3.9, 4.0]]
        .into_iter()
        .try_for_each(|x| motes.push(Mote { x: x.into(), value: 1.0, ..Mote::zero() }).map(drop))?;
    for (scheme, _) in ORDERS {
        grid.deposit(scheme, &mut motes, Mote::VALUE, Charged::CHARGE)?;
        let sum = grid.to_vec(Charged::CHARGE)?.into_iter().fold(0.0, f64::combine);
        assert_close(context.all_reduce(sum)?, 3.0 * context.ranks() as f64, 1e-13, scheme);
    }
    motes.push_with_id(999 + context.rank() as u64, Mote { x: Vec2::splat(1.0), value: f64::NAN, ..Mote::zero() })?;
    assert_error(
        grid.deposit(Nearest, &mut motes, Mote::VALUE, Charged::CHARGE),
        ErrorKind::Input,
        "`value` of particle 999 is not finite",
    );
    let mut thin = Grid::<Charged, 2>::new(context, Mesh::new(domain, [4, 4]))?;
    assert_error(
        thin.deposit(M4Prime, &mut motes, Mote::VALUE, Charged::CHARGE),
        ErrorKind::Input,
        "needs a halo of 2",
    );
    Ok(())
}

/// More components than one launch of a deposit takes.
const COMPONENTS: usize = 9;

#[derive(Aggregate)]
struct Rich {
    #[position]
    x: Vec3,
    values: [f64; COMPONENTS],
    gradients: [Vec3; COMPONENTS],
}

/// The triangular cloud's weight at a distance in spacings, and its derivative.
fn spline(distance: f64) -> [f64; 2] {
    match distance.abs() {
        ..0.5 => [0.75 - distance * distance, -2.0 * distance],
        far @ ..1.5 => [0.5 * (1.5 - far) * (1.5 - far), (far - 1.5) * distance.signum()],
        _ => [0.0; 2],
    }
}

/// All numbers here have so few bits that every sum is exact.
fn every_component_matches_a_serial_loop(context: &Context) -> Result<()> {
    const SHAPE: [usize; 3] = [6, 5, 4];
    const SPACING: [f64; 3] = [1.0, 0.5, 2.0];
    let lengths: [f64; 3] = std::array::from_fn(|axis| SHAPE[axis] as f64 * SPACING[axis]);
    let domain = Domain::periodic([0.0; 3], lengths);
    let along = |x: Vec3, index: [i64; 3], axis: usize| {
        let distance = x[axis] / SPACING[axis] - index[axis] as f64;
        spline(distance - SHAPE[axis] as f64 * (distance / SHAPE[axis] as f64).round())
    };
    let weight = |x, index| (0..3).map(|axis| along(x, index, axis)[0]).product::<f64>();
    let slope = |x, index, by: usize| {
        (0..3).map(|axis| along(x, index, axis)[usize::from(axis == by)]).product::<f64>() / SPACING[by]
    };

    let mut dice = Dice::new(5);
    let mut all = Vec::new();
    let mut particles = Particles::new(context, domain)?;
    let mut x = Vec3::ZERO;
    for number in 0..50 {
        // Runs of particles share their points, as they do once they are sorted.
        if number % 3 == 1 {
            x = std::array::from_fn(|axis| dice.below(4 * SHAPE[axis]) as f64 / 4.0 * SPACING[axis]).into();
        }
        // Each component needs a scale of its own.
        let values = std::array::from_fn(|k| (dice.below(17) as f64 - 8.0) * 2.0_f64.powi(70 * k as i32 - 300));
        all.push((x, values));
        if context.rank() == 0 {
            particles.push(Rich { x, values, ..Rich::zero() })?;
        }
    }
    let deposited = |index, k: usize| all.iter().map(|(x, values)| weight(*x, index) * values[k]).sum::<f64>();
    let points = indices(SHAPE.map(|len| 0..len as i64));
    let field: Vec<[f64; COMPONENTS]> = points.iter().map(|&at| std::array::from_fn(|k| deposited(at, k))).collect();

    let mut grid = Grid::<[f64; COMPONENTS], 3>::new(context, Mesh::new(domain, SHAPE).halo(2))?;
    let whole = corpuscle::Property::new();
    grid.deposit(TriangularCloud, &mut particles, Rich::VALUES, whole)?;
    for (index, sums) in grid.entries()? {
        assert_eq!(sums, std::array::from_fn(|k| deposited(index, k)), "{index:?}");
    }
    grid.interpolate(TriangularCloud, whole, &mut particles, Rich::VALUES)?;
    grid.interpolate_gradient(TriangularCloud, whole, &mut particles, Rich::GRADIENTS)?;
    for Rich { x, values, gradients } in particles.to_vec(All)? {
        for k in 0..COMPONENTS {
            let sum = |factor: &dyn Fn([i64; 3]) -> f64| -> f64 {
                points.iter().zip(&field).map(|(&index, sums)| factor(index) * sums[k]).sum()
            };
            assert_eq!(values[k], sum(&|index| weight(x, index)));
            assert_eq!(gradients[k].0, std::array::from_fn(|by| sum(&|index| slope(x, index, by))));
        }
    }
    Ok(())
}

#[kernel]
fn scatter(mote: &mut Mote, #[id] id: u64) {
    mote.x = scattered(id);
    mote.value = id as f64;
}

/// Some lie beyond the box.
#[helper]
fn scattered(id: u64) -> Vec2 {
    let mut random = Random::new(5, id, 0);
    Vec2::new(SIDES[0] * random.uniform(), SIDES[1] * (2.0 * random.uniform() - 0.5))
}

fn many_scattered_particles_get_sorted(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], SIDES);
    let mut motes = Particles::new(context, domain)?;
    let count = motes.fill(Lattice::simple(0.02).through([0.01; 2]), Shape::everywhere(), drift(0.0))?;
    motes.for_each(scatter())?;
    let mut grid = Grid::<Charged, 2>::new(context, Mesh::new(domain, [48, 36]))?;
    grid.deposit(CloudInCell, &mut motes, Mote::VALUE, Charged::CHARGE)?;

    let mut cells = Vec::new();
    let mut sum = 0.0;
    for Entry { id, particle, unwrapped, .. } in motes.entries()? {
        assert!(particle.value == id as f64 && (unwrapped - scattered(id)).norm() < 1e-12);
        cells.push([(8.0 * particle.x[1]) as i64, (8.0 * particle.x[0]) as i64]);
        sum += particle.value;
    }
    assert!(count == 67_500 && cells.len() == 67_500 && cells.is_sorted());
    let deposited: f64 = grid.to_vec(Charged::CHARGE)?.iter().sum();
    assert_close(deposited / sum, 1.0, 1e-12, "the sum of the charges");
    Ok(())
}

#[kernel]
fn take_charge(mote: &mut Mote, #[near] grid: Stencil<f64, 2>, steps: i64) {
    mote.value = grid.along(0, steps);
}

fn ranks_that_differ_in_a_transfer(context: &Context) -> Result<()> {
    let differ = |result: Result<()>, text| assert_refused(context, result, ErrorKind::Input, text);
    let domain = Domain::periodic([0.0; 2], SIDES);
    let mut motes = cloud(context, domain)?;
    let mut grid = Grid::<Charged, 2>::new(context, Mesh::new(domain, [24, 19]))?;
    let scheme = if is_odd_one(context) { Nearest } else { CloudInCell };
    differ(grid.deposit(scheme, &mut motes, Mote::VALUE, Charged::CHARGE), "the scheme");
    differ(grid.interpolate(scheme, Charged::CHARGE, &mut motes, Mote::VALUE), "the scheme");
    differ(grid.interpolate_gradient(scheme, Charged::CHARGE, &mut motes, Mote::GRADIENT), "the scheme");
    // Only one rank can see that its scheme does not fit.
    let scheme = if is_odd_one(context) { M4Prime } else { CloudInCell };
    differ(grid.deposit(scheme, &mut motes, Mote::VALUE, Charged::CHARGE), "needs a halo of 2");

    grid.deposit(CloudInCell, &mut motes, Mote::VALUE, Charged::CHARGE)?;
    assert_error(motes.remesh(&mut grid, Charged::CHARGE, take_charge(2)), ErrorKind::Kernel, "beyond the halo of 1");
    assert_eq!(motes.count()?, 200);
    Ok(())
}

fn mixed_up_grids_or_particles(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], SIDES);
    let new_grid = || Grid::<Charged, 2>::new(context, Mesh::new(domain, [24, 19]));
    let mut grids = [new_grid()?, new_grid()?];
    let mut sets = [cloud(context, domain)?, cloud(context, domain)?];
    let own = usize::from(is_odd_one(context));

    let [grid, _] = &mut grids;
    assert_mixed_up(context, grid.align_with(&mut sets[own]));
    assert_mixed_up(context, grid.deposit(Nearest, &mut sets[own], Mote::VALUE, Charged::CHARGE));
    assert_mixed_up(context, grid.interpolate(Nearest, Charged::CHARGE, &mut sets[own], Mote::VALUE));
    assert_mixed_up(context, sets[own].remesh(grid, Charged::CHARGE, take_charge(0)));

    let [motes, _] = &mut sets;
    let differ = |result: Result<()>| assert_refused(context, result, ErrorKind::Input, "or the grid");
    assert_mixed_up(context, grids[own].align_with(motes));
    differ(grids[own].deposit(Nearest, motes, Mote::VALUE, Charged::CHARGE));
    differ(grids[own].interpolate(Nearest, Charged::CHARGE, motes, Mote::VALUE));
    assert_mixed_up(context, motes.remesh(&mut grids[own], Charged::CHARGE, take_charge(0)));
    assert!(motes.count()? == 200 || context.ranks() == 1);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![many_scattered_particles_get_sorted]);
    suite.collective(
        true,
        named![
            deposits_conserve_their_moments,
            interpolation_is_exact_to_its_order,
            deposits_do_not_depend_on_their_order,
            every_component_matches_a_serial_loop,
            ranks_that_differ_in_a_transfer,
            mixed_up_grids_or_particles
        ],
    );
}
