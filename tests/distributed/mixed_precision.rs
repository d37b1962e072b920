//! Pair kernels in `f32` over positions in `f64`.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::dots::{Dot, Dots, cube, dots, tag_of};
use crate::named;
use crate::neighbors::Scene;
use corpuscle::{Backend, Config, Context, Domain, ErrorKind, Max, Neighbors, Result, Vec3, kernel};

#[kernel(pair)]
fn record(r: Vec3<f32>, (_, other): (&Dot<f64, 3>, &Dot<f64, 3>)) -> (u64, Vec3) {
    (other.tag, r.cast())
}

#[kernel(pair)]
fn error(r: Vec3<f32>, (own, other): (&Dot<f64, 3>, &Dot<f64, 3>)) -> Max<f64> {
    Max((own.x - other.x - r.cast()).norm())
}

/// A cluster around a corner of the box, which so has images on every side.
fn cluster(origin: f64, side: f64, cutoff: f64) -> Scene<3> {
    let dice = &mut Dice::new(18);
    let positions = (0..200).map(|_| [(); 3].map(|()| origin + cutoff * dice.between(-2.0, 2.0)).into()).collect();
    Scene { domain: Domain::periodic([origin; 3], [origin + side; 3]), cutoff, positions }
}

fn recorded(context: &Context, scene: &Scene<3>, near: &mut Neighbors) -> Result<Dots> {
    let mut dots = dots(context, scene.domain, &scene.stored())?;
    dots.sum_pairs(near, record().mixed(), (Dot::TAGS, Dot::SEPARATIONS))?;
    Ok(dots)
}

fn separations_are_right_in_any_box(context: &Context) -> Result<()> {
    for scene in [cluster(0.0, 5.0, 1.0), cluster(1e8, 9.0, 2.5), cluster(-3.0, 1e6, 1.1), cluster(1e-8, 1e-7, 3e-10)] {
        for is_half in [false, true] {
            let mut near = Neighbors::within(scene.cutoff).skin(0.2 * scene.cutoff).half(is_half);
            let mut dots = recorded(context, &scene, &mut near)?;
            for entry in dots.entries()? {
                let expected = scene.neighbors(entry.id, scene.cutoff);
                assert_eq!(entry.particle.tags, expected.iter().map(|(id, _)| tag_of(*id)).sum::<u64>());
                let error = expected.iter().fold(entry.particle.separations, |rest, (_, r)| rest - *r).norm();
                assert_close(error / scene.cutoff, 0.0, 1e-6 * (1 + expected.len()) as f64, entry.id);
            }
            let Max(worst) = dots.reduce_pairs(&mut near, error().mixed())?;
            assert!(0.0 < worst && worst < 1e-6 * scene.cutoff, "{worst:e} in {:?}", scene.domain);
        }
    }
    Ok(())
}

fn mixed_sums_have_the_bits_of_one_thread(context: &Context) -> Result<()> {
    let scene = cluster(0.5, 5.0, 1.0);
    let search = || Neighbors::within(1.0).skin(0.2).half(false);
    let alone = Config::new().backend(Backend::Cpu).threads(1).local()?;
    let expected: Vec<_> = recorded(&alone, &scene, &mut search())?.entries()?.collect();
    for entry in recorded(context, &scene, &mut search())?.entries()? {
        assert!(expected.iter().any(|other| other.particle == entry.particle), "{}", entry.id);
    }
    Ok(())
}

fn what_f32_cannot_hold_is_refused(context: &Context) -> Result<()> {
    let mut dots = dots(context, cube(900.0), &[[1.0; 3]])?;
    let outcome = dots.reduce_pairs(&mut Neighbors::within(0.1).skin(100.0), error().mixed());
    assert_error(outcome, ErrorKind::Input, "mixed precision");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            separations_are_right_in_any_box,
            mixed_sums_have_the_bits_of_one_thread,
            what_f32_cannot_hold_is_refused
        ],
    );
}
