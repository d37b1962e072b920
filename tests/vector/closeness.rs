//! The traits of `approx`, and the comparison of host and device that they are for.

use crate::common::Suite;
use crate::named;
use approx::{AbsDiffEq, RelativeEq, UlpsEq, assert_abs_diff_ne, assert_relative_eq, assert_relative_ne};
use corpuscle::numerics::{MatN, Quaternion};
use corpuscle::{Aabb, Complex, Context, Result, Vec2, Vec3, VecN, Vector, kernel};
use std::fmt::Debug;

/// Each of the `N` scalars of a type must count in each kind of comparison, with the tolerance that is given.
fn assert_all_scalars_count<T: RelativeEq<Epsilon = f64> + UlpsEq + Debug, const N: usize>(make: fn([f64; N]) -> T) {
    let original = make([100.0; N]);
    for scalar in 0..N {
        let with = |value| make(std::array::from_fn(|k| if k == scalar { value } else { 100.0 }));
        let off = with(100.5);
        assert!(original.abs_diff_eq(&off, 0.6) && original.abs_diff_ne(&off, 0.4), "{off:?}");
        assert!(original.relative_eq(&off, 0.0, 0.006) && original.relative_ne(&off, 0.0, 0.004), "{off:?}");
        let rounded = with(100.0_f64.next_up().next_up());
        assert!(original.ulps_eq(&rounded, 0.0, 2) && original.ulps_ne(&rounded, 0.0, 1), "{rounded:?}");
        assert_abs_diff_ne!(with(f64::NAN), with(f64::NAN), epsilon = 1e9);
    }
}

fn every_scalar_counts_in_a_comparison() {
    assert_all_scalars_count(VecN::<f64, 3>);
    assert_all_scalars_count(|[re, im]| Complex { re, im });
    assert_all_scalars_count(|[w, x, y, z]| Quaternion { w, x, y, z });
    assert_all_scalars_count(|[a, b, c, d, e, f]| MatN([Vec3::new(a, b, c), Vec3::new(d, e, f)]));
    assert_all_scalars_count(|[a, b, c, d]| Aabb { low: Vec2::new(a, b), high: Vec2::new(c, d) });
    assert_all_scalars_count(|[a, b, c, d]| Vector::from(vec![Vec2::new(a, b), Vec2::new(c, d)]));
    assert_eq!(Vec3::<f32>::default_epsilon(), f32::default_epsilon());
}

#[kernel]
fn swirl(point: &mut Vec3<f32>) {
    *point = Vec3::new(point[1].sin(), point[2].exp(), point[0].sqrt()) / point.norm();
}

fn host_and_device_compare_in_one_line(context: &Context) -> Result<()> {
    let points: Vec<_> = (1..100_u8).map(|k| Vec3::new(0.3, 0.02, 0.1) * f32::from(k)).collect();
    let mut on_device = Vector::from_slice(context, &points)?;
    let mut on_host = Vector::from(points);
    on_device.for_each(swirl())?;
    assert_relative_ne!(on_device, on_host, max_relative = 1e-5);
    on_host.for_each(swirl())?;
    assert_relative_eq!(on_device, on_host, max_relative = 1e-5);
    on_host.truncate(98);
    assert_relative_ne!(on_device, on_host, max_relative = 1e-5);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.plain(named![every_scalar_counts_in_a_comparison]);
    suite.local(named![host_and_device_compare_in_one_line]);
}
