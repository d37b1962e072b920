//! Seeded random systems against a search of all pairs and images.

use crate::common::{Dice, Suite, assert_close};
use crate::dots::{Dot, dots, pairs, recorded, tag_of};
use crate::named;
use corpuscle::{Context, Domain, Neighbors, Random, Real, Result, VecN, helper, kernel};

pub struct Scene<const D: usize> {
    pub domain: Domain<D>,
    pub cutoff: f64,
    /// Unwrapped, by id from 1.
    pub positions: Vec<VecN<f64, D>>,
}

/// Positions stay this far inside open faces, so that they can move.
const MARGIN: f64 = 0.15;

impl<const D: usize> Scene<D> {
    /// Periodic, mixed or open; upright or tilted; uniform or in clusters; smaller than the cutoff, or far larger.
    pub fn random(dice: &mut Dice) -> Self {
        let is_tilted = dice.below(3) == 0;
        let scale = [3.0, 8.0, 8.0, 300.0][dice.below(4)];
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| {
            VecN(std::array::from_fn(|k| {
                scale
                    * if k == axis {
                        dice.between(0.6, 1.5)
                    } else {
                        f64::from(is_tilted && k < axis) * dice.between(-0.4, 0.4)
                    }
            }))
        });
        let origin = VecN([(); D].map(|()| dice.between(-scale, 1.0)));
        let is_mixed = dice.flip();
        let periodic = [(); D].map(|()| !is_mixed || dice.flip());
        let count = dice.below(150);
        let spread = if scale > 10.0 || dice.flip() { 1.5 / scale } else { 1.0 };
        let centers = [(); 3].map(|()| [(); D].map(|()| [0.0, 0.5, dice.between(0.0, 1.0)][dice.below(3)]));
        let position = |k: usize| {
            (0..D).fold(origin, |position, axis| {
                let fraction = centers[k % 3][axis] + dice.between(-spread, spread);
                position
                    + edges[axis]
                        * if periodic[axis] {
                            fraction
                        } else {
                            MARGIN + (1.0 - 2.0 * MARGIN) * fraction.rem_euclid(1.0)
                        }
            })
        };
        let positions = (0..count).map(position).collect();
        Self {
            domain: Domain::tilted(origin, edges).with_periodic(periodic),
            cutoff: dice.between(0.5, 2.5),
            positions,
        }
    }

    /// The id and separation of every image of `others` within `reach` of `position`.
    pub fn around(&self, position: VecN<f64, D>, others: &[VecN<f64, D>], reach: f64) -> Vec<(u64, VecN<f64, D>)> {
        // The edges are triangular, so each axis settles one coordinate, from the last.
        let mut found: Vec<_> = (1..).zip(others).map(|(id, &other)| (id, position - other)).collect();
        for axis in (0..D).rev().filter(|&axis| self.domain.periodic_axes()[axis]) {
            let edge = self.domain.edges()[axis];
            let images = |(id, r): (u64, VecN<f64, D>)| {
                let turns =
                    ((r[axis] - reach) / edge[axis]).ceil() as i32..=((r[axis] + reach) / edge[axis]).floor() as i32;
                turns.map(move |turns| (id, r - edge * f64::from(turns)))
            };
            found = found.into_iter().flat_map(images).collect();
        }
        found.retain(|(_, r)| r.norm() < reach);
        found
    }

    pub fn neighbors(&self, id: u64, reach: f64) -> Vec<(u64, VecN<f64, D>)> {
        let mut found = self.around(self.positions[id as usize - 1], &self.positions, reach);
        found.retain(|(other, r)| *other != id || r.norm() > 0.0);
        found
    }

    pub fn stored<R: Real>(&self) -> Vec<[R; D]> {
        self.positions.iter().map(|position| position.cast().0).collect()
    }
}

#[helper]
pub fn jump<const D: usize>(id: u64, step: u64) -> VecN<f64, D> {
    let mut random = Random::new(9, id, step);
    let mut jump = VecN::<f64, D>::ZERO;
    for axis in 0..D {
        jump[axis] = 0.06 * (random.uniform() - 0.5);
    }
    jump
}

#[kernel]
pub fn jiggle<R: Real, const D: usize>(dot: &mut Dot<R, D>, #[id] id: u64, step: u64) {
    dot.x += jump::<D>(id, step).cast();
}

fn lists_equal_all_pairs<R: Real, const D: usize>(context: &Context, seeds: std::ops::Range<u64>) -> Result<()> {
    let blur = 2000.0 * R::EPSILON.to_f64();
    for seed in seeds {
        let dice = &mut Dice::new(seed);
        let mut scene = Scene::<D>::random(dice);
        let mut dots = dots(context, scene.domain, &scene.stored::<R>())?;
        let mut near = Neighbors::within(scene.cutoff).skin([0.0, 0.1, 0.3][dice.below(3)]);
        for step in 0..4 {
            let mut total = 0;
            for entry in recorded(&mut dots, &mut near)? {
                let dot = entry.particle;
                let place = (seed, step, entry.id);
                let [surely, possibly] = [-blur, blur].map(|blur| scene.neighbors(entry.id, scene.cutoff + blur));
                assert!(
                    (surely.len()..=possibly.len()).contains(&(dot.count as usize)),
                    "{place:?}: {dot:?} {surely:?}"
                );
                if surely.len() == possibly.len() {
                    assert_eq!(dot.tags, surely.iter().map(|(id, _)| tag_of(*id)).sum::<u64>(), "{place:?}");
                    let error = surely.iter().fold(dot.separations.cast(), |rest, (_, r)| rest - *r).norm();
                    assert_close(error, 0.0, blur * (1 + surely.len()) as f64, place);
                }
                assert_close((entry.unwrapped - scene.positions[entry.id as usize - 1]).norm(), 0.0, blur, place);
                total += u64::from(dot.count);
            }
            let twice = context.all_reduce(total)?;
            let once = pairs(&mut dots, &mut near)?;
            assert!(twice.abs_diff(2 * once) <= if blur > 1e-9 { 2 } else { 0 }, "seed {seed}: {twice} and {once}");
            assert_eq!(dots.count()?, scene.positions.len() as u64);
            dots.for_each(jiggle(step))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += jump(id, step));
        }
    }
    Ok(())
}

fn in_space(context: &Context) -> Result<()> {
    lists_equal_all_pairs::<f64, 3>(context, 0..24)
}

fn in_single_precision(context: &Context) -> Result<()> {
    lists_equal_all_pairs::<f32, 3>(context, 100..108)
}

fn in_the_plane(context: &Context) -> Result<()> {
    lists_equal_all_pairs::<f32, 2>(context, 200..208)
}

fn on_a_line(context: &Context) -> Result<()> {
    lists_equal_all_pairs::<f64, 1>(context, 300..308)
}

/// Each particle has more neighbours than a build can queue at once.
fn in_a_crowd(context: &Context) -> Result<()> {
    let dice = &mut Dice::new(7);
    let positions = (0..1800).map(|_| VecN([(); 3].map(|()| dice.between(0.0, 2.0)))).collect();
    let scene = Scene { domain: Domain::open([0.0; 3], [2.0; 3]), cutoff: 1.4, positions };
    let mut dots = dots(context, scene.domain, &scene.stored::<f64>())?;
    for entry in recorded(&mut dots, &mut Neighbors::within(scene.cutoff))? {
        let expected = scene.neighbors(entry.id, scene.cutoff);
        assert_eq!(entry.particle.tags, expected.iter().map(|(id, _)| tag_of(*id)).sum::<u64>());
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![in_space, in_single_precision, in_the_plane, on_a_line]);
    suite.local(named![in_a_crowd]);
}
