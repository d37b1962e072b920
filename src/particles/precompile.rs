//! A neighbour search of one particle, which tells a GPU what kernels every such search will need.

use super::pair_pass::PairPass;
use super::{Neighbors, Particles};
use crate::context::Context;
use crate::domain::{Domain, Geometry};
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
#[cfg(debug_assertions)]
use corpuscle_macros::Aggregate;
use std::any::TypeId;

/// Has spare threads compile the search's kernels side by side, while the program sets up its particles.
pub(super) fn precompile_search<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize>(
    context: &Context,
) -> Result<()> {
    context.device.precompile(TypeId::of::<A::Position>(), &|stand_in| {
        let unit_box = Geometry::of(&Domain::periodic([0.0; D], [1.0; D]))?;
        let mut particles = Particles::<A>::empty(Context::alone_on(stand_in), unit_box);
        particles.push_zeros(&[1], &[[0; 3]])?;
        let mut neighbors = Neighbors::within(0.1);
        PairPass::<A, A, R, D, true, false>::new(&mut particles.set, None, &mut neighbors.0)?.list_only()
    })
}

#[cfg(debug_assertions)]
#[derive(Aggregate)]
struct Bare<R: Real> {
    #[position]
    x: VecN<R, 3>,
}

/// In a debug build, a program takes over the instances of generic code that its libraries have. With these, none need compile
/// the search in three dimensions for itself.
#[cfg(debug_assertions)]
#[used]
static SHARED_INSTANCES: [fn(&Context) -> Result<()>; 2] =
    [precompile_search::<Bare<f64>, f64, 3>, precompile_search::<Bare<f32>, f32, 3>];
