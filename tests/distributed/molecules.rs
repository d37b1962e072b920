//! The mesh Ewald sum against a plain one, and constraints against theory.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::named;
use corpuscle::numerics::{Mat3, erfc};
use corpuscle::solvers::{Cluster, Constraints, Ewald, Screening};
use corpuscle::{Aggregate, Complex, Context, Domain, ErrorKind, Neighbors, Particles, Result, Tuples, Vec3, kernel};
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

#[derive(Aggregate, Clone, Copy, Debug)]
struct Ion {
    #[position]
    x: Vec3,
    v: Vec3,
    mass: f64,
    charge: f64,
    field: Vec3,
    force: Vec3,
}

/// The ids count from 0.
fn ions(context: &Context, domain: Domain, all: &[Ion]) -> Result<Particles<Ion>> {
    let mut ions = Particles::new(context, domain)?;
    for (id, &ion) in all.iter().enumerate().skip(context.rank()).step_by(context.ranks()) {
        ions.push_with_id(id as u64, ion)?;
    }
    Ok(ions)
}

/// A solver for two opposite charges.
pub fn small_solver(context: &Context) -> Result<Ewald> {
    let pair = [1.0, -1.0].map(|charge| Ion { x: Vec3::splat(2.0 + charge), charge, ..Ion::zero() });
    let mut ions = ions(context, Domain::periodic([0.0; 3], [4.0; 3]), &pair)?;
    Ewald::new(&mut ions, Ion::CHARGE, &Neighbors::within(2.0), 1e-3)
}

#[kernel(pair)]
fn screened(r: Vec3, (a, b): (&Ion, &Ion), screening: &Screening) -> (Vec3, f64, Mat3) {
    let force = r * (a.charge * b.charge * screening.force(r.norm_squared()));
    (force, 0.5 * a.charge * b.charge * screening.energy(r.norm_squared()), Mat3::outer(r, force * 0.5))
}

#[kernel]
fn keep(ion: &mut Ion, #[sum] sums: (Vec3, f64, Mat3)) -> (f64, Mat3) {
    ion.force = sums.0;
    (sums.1, sums.2)
}

/// Returns the energy and the virial.
fn evaluate(
    ions: &mut Particles<Ion>,
    ewald: &mut Ewald,
    cutoff: f64,
    tied: &mut Tuples<(), 2>,
) -> Result<(f64, Mat3)> {
    let mut near = Neighbors::within(cutoff).excluding(tied);
    let (energy, virial) = ions.sum_pairs_then(&mut near, screened(&ewald.screening()), keep())?;
    let of_all = ewald.solve(ions, Ion::CHARGE, Ion::FIELD)?;
    let of_tied = ewald.exclude(ions, tied, Ion::CHARGE, Ion::FIELD)?;
    Ok((energy + of_all.energy + of_tied.energy, virial + of_all.virial + of_tied.virial))
}

fn lattice(reach: i32, edges: [Vec3; 3]) -> impl Iterator<Item = Vec3> {
    let along = move |axis: usize| (-reach..=reach).map(move |k| edges[axis] * f64::from(k));
    along(0).flat_map(move |a| along(1).flat_map(move |b| along(2).map(move |c| a + b + c)))
}

/// The energy and the forces, with a splitting of its own. Ions 0 and 1, 2 and 3 and so on do not act on each other.
fn plain_ewald(edges: [Vec3; 3], ions: &[Ion]) -> (f64, Vec<Vec3>) {
    let volume = edges[0].dot(edges[1].cross(edges[2]));
    let splitting = 3.2 / volume.cbrt();
    let net: f64 = ions.iter().map(|ion| ion.charge).sum();
    let mut energy = -PI * net * net / (2.0 * volume * splitting * splitting);
    let mut forces = vec![Vec3::ZERO; ions.len()];
    for (i, a) in ions.iter().enumerate() {
        energy -= 0.5 * FRAC_2_SQRT_PI * splitting * a.charge * a.charge;
        for (j, b) in ions.iter().enumerate() {
            for shift in lattice(2, edges).filter(|&shift| i != j || shift != Vec3::ZERO) {
                let r = a.x - b.x + shift;
                let x = splitting * r.norm();
                let share = erfc(x) - f64::from(i / 2 == j / 2 && shift == Vec3::ZERO);
                energy += 0.5 * a.charge * b.charge * share / r.norm();
                forces[i] +=
                    r * (a.charge * b.charge * (share + FRAC_2_SQRT_PI * x * (-x * x).exp()) / r.norm().powi(3));
            }
        }
    }
    let reciprocal = [0, 1, 2].map(|axis| edges[(axis + 1) % 3].cross(edges[(axis + 2) % 3]) * (TAU / volume));
    for k in lattice(6, reciprocal).filter(|&k| k != Vec3::ZERO) {
        let wave = |ion: &Ion| Complex::new(k.dot(ion.x).cos(), k.dot(ion.x).sin()) * ion.charge;
        let all = ions.iter().fold(Complex::new(0.0, 0.0), |sum, ion| sum + wave(ion));
        let green = 4.0 * PI * (-0.25 * k.norm_squared() / (splitting * splitting)).exp() / (k.norm_squared() * volume);
        energy += 0.5 * green * all.norm_squared();
        forces.iter_mut().zip(ions).for_each(|(force, ion)| *force += k * (green * (wave(ion) * all.conj()).im));
    }
    (energy, forces)
}

/// The box is tilted, the charges do not add up to zero, and the box swells after the mesh has been chosen.
fn molecules_get_the_forces_of_an_ewald_sum(context: &Context) -> Result<()> {
    let dice = &mut Dice::new(21);
    let edges = [[9.0, 0.0, 0.0], [2.0, 10.0, 0.0], [-1.0, 1.5, 8.0]].map(Vec3::from);
    let mut all = Vec::new();
    let mut tied = Tuples::new(context);
    for pair in 0..20 {
        let x = edges.into_iter().fold(Vec3::ZERO, |x, edge| x + edge * dice.between(0.1, 0.9));
        let beside =
            x + Vec3::new(dice.between(-1.0, 1.0), 0.5, dice.between(-1.0, 1.0)) * if pair == 0 { 0.01 } else { 1.0 };
        all.extend([x, beside].map(|x| Ion { x, charge: dice.between(-1.0, 1.2), ..Ion::zero() }));
        (context.rank() == 0).then(|| tied.push([2 * pair, 2 * pair + 1], ())).transpose()?;
    }
    let strained = |strain: Mat3| {
        let carry = |x: Vec3| x + strain * x;
        plain_ewald(edges.map(carry), &all.iter().map(|&ion| Ion { x: carry(ion.x), ..ion }).collect::<Vec<_>>()).0
    };
    let strain = Mat3::outer(Vec3::new(1.0, 0.5, -0.3), Vec3::new(0.4, 1.0, 0.7));
    let work = (strained(strain * -1e-5) - strained(strain * 1e-5)) / 2e-5;
    let (expected_energy, forces) = plain_ewald(edges, &all);

    for accuracy in [1e-4, 1e-6] {
        let mut ions = ions(context, Domain::tilted([0.0; 3], edges), &all)?;
        ions.deform(Domain::tilted([0.0; 3], edges.map(|edge| edge * 0.8)))?;
        let mut ewald = Ewald::new(&mut ions, Ion::CHARGE, &Neighbors::within(5.5), accuracy)?;
        evaluate(&mut ions, &mut ewald, 5.5, &mut tied)?;
        ions.deform(Domain::tilted([0.0; 3], edges))?;
        let (energy, virial) = evaluate(&mut ions, &mut ewald, 5.5, &mut tied)?;
        let miss = |id: u64, ion: Ion| (ion.force + ion.field * ion.charge - forces[id as usize]).norm_squared();
        let own: f64 = ions.entries()?.map(|entry| miss(entry.id, entry.particle)).sum();
        let error = (context.all_reduce(own)? / all.len() as f64).sqrt();
        assert!((0.1 * accuracy..accuracy).contains(&error), "{error} for {accuracy} on {:?}", ewald.shape());
        assert_close(energy, expected_energy, 30.0 * accuracy, "energy");
        assert_close(virial.double_dot(strain), work, 100.0 * accuracy, "virial");
    }
    Ok(())
}

fn molecules_of_rock_salt_have_madelungs_energy(context: &Context) -> Result<()> {
    let site = |k: u32| Ion {
        x: Vec3::from([k & 1, k >> 1 & 1, k >> 2].map(|bit| 0.13 + f64::from(bit))),
        charge: if k.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 },
        ..Ion::zero()
    };
    let domain = Domain::periodic([0.0; 3], [2.0; 3]);
    let mut ions = ions(context, domain, &(0..8).map(site).collect::<Vec<_>>())?;
    let mut ewald = Ewald::new(&mut ions, Ion::CHARGE, &Neighbors::within(3.9), 1e-7)?;
    let (energy, virial) = evaluate(&mut ions, &mut ewald, 3.9, &mut Tuples::new(context))?;
    assert_close(-energy / 4.0, 1.747_564_594_633, 1e-6, "Madelung's constant");
    assert_close(virial.trace(), energy, 1e-4, "the virial of 1 / r");

    assert_error(
        Ewald::new(&mut ions, Ion::CHARGE, &Neighbors::within(3.0), 0.0),
        ErrorKind::Input,
        "both must be positive",
    );
    assert_error(
        Ewald::new(&mut ions, Ion::CHARGE, &Neighbors::within(1e-3), 1e-9),
        ErrorKind::Input,
        "this accuracy needs a mesh of",
    );
    let mut angles = Tuples::new(context);
    for members in [[0, 1, 3], [1, 3, 2]].into_iter().filter(|_| context.rank() == 0) {
        angles.push(members, ())?;
    }
    let twice = ewald.exclude(&mut ions, &mut angles, Ion::CHARGE, Ion::FIELD);
    assert_error(twice, ErrorKind::Input, "particle 1 is in two tuples with the same partner");
    let mut neutral = self::ions(context, domain, &[Ion::zero()])?;
    let too_early = Ewald::new(&mut neutral, Ion::CHARGE, &Neighbors::within(3.0), 1e-4);
    assert_error(too_early, ErrorKind::Input, "no particle has a charge");

    let shape = ewald.shape();
    ions.deform(domain.scaled(0.7))?;
    let (denser, _) = evaluate(&mut ions, &mut ewald, 3.9, &mut Tuples::new(context))?;
    assert_close(0.7 * denser, energy, 1e-5, "the energy of 1 / r");
    assert!(ewald.shape()[0] < shape[0], "{shape:?}");
    ions.set_domain(domain.with_periodic([true, true, false]))?;
    assert_error(ewald.solve(&mut ions, Ion::CHARGE, Ion::FIELD), ErrorKind::Input, "axis 2 of the box is open");
    Ok(())
}

#[kernel]
fn drift(ion: &mut Ion, dt: f64) {
    ion.x += ion.v * dt;
}

/// The momentum, the angular momentum and the kinetic energy.
#[kernel]
fn motion(ion: &Ion, #[image] image: [i32; 3]) -> (Vec3, Vec3, f64) {
    let unwrapped = ion.x + Vec3::new(image[0] as f64, image[1] as f64, image[2] as f64) * 3.0;
    (ion.v * ion.mass, unwrapped.cross(ion.v * ion.mass), 0.5 * ion.mass * ion.v.norm_squared())
}

/// Tetrahedra tumble freely across the ranks. Their constraints must supply the virial that the centrifugal force has.
fn molecules_stay_rigid(context: &Context) -> Result<()> {
    const DT: f64 = 0.01;
    let dice = &mut Dice::new(4);
    let mut vector = |reach: f64| Vec3::from([(); 3].map(|()| dice.between(-reach, reach)));
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.3, 0.9, 0.0], [0.4, 0.3, 0.8]].map(Vec3::from);
    let pairs = (0..4).flat_map(|b| (0..b).map(move |a| (a, b)));
    let shape = pairs.fold(Cluster::default(), |shape, (a, b)| shape.with(a, b, (corners[a] - corners[b]).norm()));
    let mut all = Vec::new();
    let mut clusters = Tuples::new(context);
    let mut of_centres = 0.0;
    for first in (0..40).step_by(4) {
        let origin = vector(1.5);
        let members = [0, 1, 2, 3].map(|k| Ion {
            x: origin + corners[k],
            v: vector(3.0),
            mass: [9.0, 1.0, 2.0, 1.0][k],
            ..Ion::zero()
        });
        of_centres += 0.5 * members.iter().fold(Vec3::ZERO, |sum, ion| sum + ion.v * ion.mass).norm_squared() / 13.0;
        all.extend(members);
        (context.rank() == 0).then(|| clusters.push([0, 1, 2, 3].map(|k| first + k), shape)).transpose()?;
    }
    let mut ions = ions(context, Domain::periodic([0.0; 3], [3.0; 3]), &all)?;
    let constraints = Constraints::new();
    let moving = (Ion::V, Ion::MASS);
    constraints.rattle(&mut ions, &mut clusters, moving)?;
    let (momentum, spin, energy) = ions.reduce(motion())?;
    for _ in 0..12 {
        let of_shake = constraints.shake(&mut ions, &mut clusters, moving, DT)?;
        ions.for_each(drift(DT))?;
        ions.migrate()?;
        let of_rattle = constraints.rattle(&mut ions, &mut clusters, moving)?;
        assert_close((of_shake + of_rattle).trace() / DT / (energy - of_centres), -2.0, 0.01, "virial");
        assert!(constraints.max_error(&mut ions, &mut clusters)? < 1.1e-10);
    }
    let now = ions.reduce(motion())?;
    assert!((now.0 - momentum).norm() < 1e-11 && (now.1 - spin).norm() < 1e-10, "{now:?} {momentum:?} {spin:?}");
    assert_close(now.2 / energy, 1.0, 1e-4, "energy");

    assert_error(constraints.shake(&mut ions, &mut clusters, moving, 9.0), ErrorKind::Convergence, "cannot be met");
    (context.rank() == 0).then(|| clusters.push([3, 4, 5, 6], shape)).transpose()?;
    assert_error(
        constraints.rattle(&mut ions, &mut clusters, moving),
        ErrorKind::Input,
        "particle 3 is in two clusters",
    );
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            molecules_get_the_forces_of_an_ewald_sum,
            molecules_of_rock_salt_have_madelungs_energy,
            molecules_stay_rigid
        ],
    );
}
