//! Numbers, small vectors and random numbers, all usable in kernels.

mod extremes;
mod integer;
mod number;
mod random;
mod real;
mod vector;

pub use extremes::{Max, Min};
pub use integer::Integer;
pub use number::Number;
pub use random::Random;
pub use real::Real;
pub use vector::{Vec2, Vec3, VecN};
