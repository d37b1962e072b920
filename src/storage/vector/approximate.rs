//! The traits of the crate `approx`. Two vectors are close if they have one length, and close elements.
//!
//! As `==` does, a comparison panics if either cannot be read.

use super::Vector;
use crate::kernel::aggregate::Aggregate;
use crate::math::approximate::compare_by_parts;
use approx::{AbsDiffEq, RelativeEq, UlpsEq};

compare_by_parts!([A: Aggregate] Vector<A>, of A, |vector| Vec::from_iter(vector));
