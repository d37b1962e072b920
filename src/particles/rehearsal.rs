//! A neighbour search of one particle, which tells a GPU what kernels every such search will need.

use super::Particles;
use super::renewal::{Listing, Needs};
use crate::comm::Comm;
use crate::domain::Geometry;
use crate::{Context, Domain, Neighbors, Particle, Real, Result, VecN};
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    pub(super) fn rehearse(context: &Context) -> Result<()> {
        context.device.rehearse(TypeId::of::<A::Position>(), &|device| {
            let context = Context { device, comm: Arc::new(Comm::new(None, Duration::MAX)), sends_from_device: false };
            let mut particles = Self::empty(&context, Geometry::of(&Domain::periodic([0.0; D], [1.0; D]))?);
            particles.push_zeros(&[1], &[[0; 3]])?;
            let (set, needs) = (&mut particles.set, Needs { shared: 1 << A::POSITION, ..Needs::default() });
            Neighbors::within(0.1).0.prepare::<R, D>("a rehearsal", (set, needs), None, Listing::Full).map(drop)
        })
    }
}
