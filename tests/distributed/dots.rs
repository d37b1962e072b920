//! A particle that records its neighbours.

use corpuscle::{Aggregate, Context, Domain, Entry, Neighbors, Particles, Real, Result, VecN, helper, kernel};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Dot<R: Real, const D: usize> {
    #[position]
    pub x: VecN<R, D>,
    pub tag: u64,
    pub count: u32,
    /// The sum of the neighbours' tags, which tells who they are.
    pub tags: u64,
    pub separations: VecN<R, D>,
}

pub type Dots<R = f64, const D: usize = 3> = Particles<Dot<R, D>>;

#[helper]
pub fn tag_of(id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20
}

pub fn dot<R: Real, const D: usize>(id: u64, x: [R; D]) -> Dot<R, D> {
    Dot { x: x.into(), tag: tag_of(id), ..Dot::zero() }
}

#[kernel(pair)]
pub fn record<R: Real, const D: usize>(r: VecN<R, D>, (_, other): (&Dot<R, D>, &Dot<R, D>)) -> (u32, u64, VecN<R, D>) {
    (1, other.tag, r)
}

#[kernel(pair)]
fn one<R: Real, const D: usize>(_: VecN<R, D>) -> u64 {
    1
}

#[kernel]
pub fn shift<R: Real, const D: usize>(dot: &mut Dot<R, D>, by: VecN<R, D>) {
    dot.x += by;
}

/// The ids count from 1. The last rank inserts them all.
pub fn dots<R: Real, const D: usize>(context: &Context, domain: Domain<D>, positions: &[[R; D]]) -> Result<Dots<R, D>> {
    let mut dots = Particles::new(context, domain)?;
    for (id, &x) in (1..).zip(positions).filter(|_| context.rank() + 1 == context.ranks()) {
        dots.push_with_id(id, dot(id, x))?;
    }
    Ok(dots)
}

pub fn cube(side: f64) -> Domain {
    Domain::periodic([0.0; 3], [side; 3])
}

pub fn pairs<R: Real, const D: usize>(dots: &mut Dots<R, D>, near: &mut Neighbors) -> Result<u64> {
    dots.reduce_pairs(near, one())
}

/// This rank's particles, after each has recorded its neighbours.
pub fn recorded<R: Real, const D: usize>(
    dots: &mut Dots<R, D>,
    near: &mut Neighbors,
) -> Result<Vec<Entry<Dot<R, D>, D>>> {
    dots.sum_pairs(near, record(), (Dot::COUNT, Dot::TAGS, Dot::SEPARATIONS))?;
    Ok(dots.entries()?.collect())
}
