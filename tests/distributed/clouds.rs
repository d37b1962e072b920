//! Clustered and degenerate systems, and a particle that records its neighbours in their order.

use crate::common::Dice;
use crate::dots::tag_of;
use crate::neighbors::Scene;
use corpuscle::{Aggregate, Backend, Config, Context, Domain, Particles, Real, Result, Vec3, VecN, kernel};
use std::collections::BTreeMap;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Pebble<R: Real = f64, const D: usize = 3> {
    #[position]
    pub x: VecN<R, D>,
    pub cutoff: R,
    pub half_widths: VecN<R, D>,
    pub count: u64,
    /// The sum of the neighbours' tags tells who they are, and the last bits of that of the separations their order.
    pub tags: u64,
    pub separations: VecN<R, D>,
}

pub type Pebbles<R = f64, const D: usize = 3> = Particles<Pebble<R, D>>;

#[kernel(pair)]
pub fn note<R: Real, const D: usize>(r: VecN<R, D>, #[id] (_, other): (u64, u64)) -> (u64, u64, VecN<R, D>) {
    (1, tag_of(other), r * R::of(0.1))
}

/// The ids count from 1, and the ranks take turns to insert them.
pub fn pebbles<R: Real, const D: usize>(
    context: &Context,
    domain: Domain<D>,
    positions: &[VecN<f64, D>],
) -> Result<Pebbles<R, D>> {
    let mut pebbles = Particles::new(context, domain)?;
    for (id, x) in (1..).zip(positions).skip(context.rank()).step_by(context.ranks()) {
        pebbles.push_with_id(id, Pebble { x: x.cast(), ..Pebble::zero() })?;
    }
    Ok(pebbles)
}

/// This rank's particles.
pub fn by_id<R: Real, const D: usize>(pebbles: &mut Pebbles<R, D>) -> Result<BTreeMap<u64, Pebble<R, D>>> {
    Ok(pebbles.entries()?.map(|entry| (entry.id, entry.particle)).collect())
}

/// One thread of one process, whose bits every other configuration must repeat.
pub fn alone() -> Result<Context> {
    Config::new().backend(Backend::Cpu).threads(1).local()
}

/// Inputs on which a tree may go wrong, in open boxes.
pub fn awkward_scenes() -> Vec<(&'static str, Scene<3>)> {
    let dice = &mut Dice::new(19);
    let mut near_origin = |spread: f64| Vec3::from([(); 3].map(|()| dice.between(-spread, spread)));
    let clustered = (0..400).map(|k| near_origin(0.97_f64.powi(k / 2) * 9.0) + Vec3::splat(f64::from(k % 2))).collect();
    let mut with_stray: Vec<_> = (0..200).map(|_| near_origin(2.0)).collect();
    let in_corner = with_stray.iter().map(|&x| x + Vec3::splat(3.0 - 1e8)).collect();
    with_stray.push(Vec3::new(1e30, 0.0, -1e12));
    let on_lattice = (0..216).map(|k| Vec3::from([k % 6, k / 6 % 6, k / 36].map(|i| f64::from(i - 3) * 0.5))).collect();
    let scene = |half_side: f64, positions| Scene {
        domain: Domain::open([-half_side; 3], [half_side; 3]),
        cutoff: 1.0,
        positions,
    };
    vec![
        ("clustered", scene(11.0, clustered)),
        ("on one point", scene(4.0, vec![Vec3::new(0.0, 1.0, 0.3); 70])),
        ("on a line", scene(9.0, (0..200).map(|k| Vec3::new(f64::from(k - 100) * 0.0625, 0.0, 0.0)).collect())),
        ("on a lattice", scene(2.0, on_lattice)),
        ("with a far stray", scene(2e30, with_stray)),
        ("in the corner of a vast box", scene(1e8, in_corner)),
    ]
}
