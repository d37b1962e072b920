//! Periodic images when the box changes, and boxes at the ends of the range of `f32`.

use crate::common::{Suite, assert_error};
use crate::dots::{Dots, cube, dots, pairs};
use crate::named;
use corpuscle::{Context, Domain, ErrorKind, Neighbors, Result, Vec3};

fn sheared(tilt: f64) -> Domain {
    Domain::tilted([0.0; 3], [[8.0, 0.0, 0.0], [tilt, 8.0, 0.0], [0.0, 0.0, 8.0]])
}

/// For a set of one particle.
#[track_caller]
fn assert_unwrapped(set: &mut Dots, expected: [f64; 3]) -> Result<()> {
    set.migrate()?;
    assert_eq!(set.count()?, 1);
    set.entries()?.for_each(|entry| assert_eq!(entry.unwrapped, Vec3::from(expected)));
    Ok(())
}

fn a_flip_keeps_the_unwrapped_position(context: &Context) -> Result<()> {
    let mut set = dots(context, sheared(4.0), &[[3.0, 17.0, 1.0]])?;
    assert_unwrapped(&mut set, [3.0, 17.0, 1.0])?;
    for tilt in [-4.0, 12.0, 4.0] {
        set.set_domain(sheared(tilt))?;
        assert_unwrapped(&mut set, [3.0, 17.0, 1.0])?;
    }
    // A shear carries the image two boxes up along.
    set.set_domain(sheared(4.25))?;
    assert_unwrapped(&mut set, [3.5, 17.0, 1.0])
}

fn images_can_be_set(context: &Context) -> Result<()> {
    let mut set = dots(context, cube(5.0).with_periodic([true, true, false]), &[[1.0, 1.0, 2.0]])?;
    if !set.is_empty() {
        set.set_image(0, [2, -1, 0])?;
        assert_error(set.set_image(0, [0, 0, 1]), ErrorKind::Input, "axis 2 is open");
    }
    assert_unwrapped(&mut set, [11.0, -4.0, 2.0])
}

fn an_axis_that_opens_loses_its_image(context: &Context) -> Result<()> {
    let mut set = dots(context, cube(5.0), &[[6.0, 1.0, -8.0]])?;
    assert_unwrapped(&mut set, [6.0, 1.0, -8.0])?;
    set.set_domain(cube(5.0).with_periodic([true, true, false]))?;
    assert_unwrapped(&mut set, [6.0, 1.0, 2.0])
}

fn f32_finds_the_pair_or_refuses_its_units(context: &Context) -> Result<()> {
    let pairs_at = |unit: f32| {
        let positions = [[10.0 * unit; 3], [11.0 * unit, 10.0 * unit, 10.0 * unit]];
        let mut set = dots(context, cube(30.0 * f64::from(unit)), &positions)?;
        pairs(&mut set, &mut Neighbors::within(3.0 * f64::from(unit)))
    };
    for unit in [1e-24, 1e22] {
        assert_error(pairs_at(unit), ErrorKind::Input, "beyond the range of `f32`");
    }
    for unit in [1e-19, 1e-10, 1e10, 6e18] {
        assert_eq!(pairs_at(unit)?, 1, "{unit}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            a_flip_keeps_the_unwrapped_position,
            images_can_be_set,
            an_axis_that_opens_loses_its_image,
            f32_finds_the_pair_or_refuses_its_units
        ],
    );
}
