//! Numbers, small vectors and matrices, random numbers and reducers, all usable in kernels.

mod aabb;
#[cfg(feature = "approx")]
pub(crate) mod approximate;
pub(crate) mod compare;
mod complex;
mod digest;
mod divisor;
mod facet;
mod integer;
pub(crate) mod iterators;
mod linear;
mod located;
mod matrix;
mod number;
mod portable;
mod quaternion;
mod random;
mod real;
mod reducers;
mod vector;

pub use aabb::Aabb;
pub use complex::Complex;
pub use digest::Digest;
pub(crate) use divisor::Divisor;
pub use facet::Facet;
pub use integer::Integer;
pub use linear::Linear;
pub use located::{ArgMax, ArgMin, ArgMinMax};
pub use matrix::{Cholesky, Lu, Mat2, Mat3, MatN, Svd, SymmetricEigen};
pub use number::{Number, Widen};
pub use portable::{erf, erfc};
pub use quaternion::Quaternion;
pub use random::Random;
pub use real::Real;
pub use reducers::{And, Max, Min, MinMax, Or, Product};
pub use vector::{Vec2, Vec3, VecN};
