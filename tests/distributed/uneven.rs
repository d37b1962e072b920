//! Particles of very different sizes, boxes, vast boxes and crowds, against a search of all pairs.

use crate::clouds::{Pebble, Pebbles, alone, awkward_scenes, by_id, note, pebbles};
use crate::common::{Dice, Suite, assert_error};
use crate::dots::tag_of;
use crate::named;
use crate::neighbors::{Scene, jump};
use corpuscle::{
    Balancer, Config, Context, CutoffRule, Domain, ErrorKind, NearMut, Neighbors, Random, Real, Result, Side, Vec3,
    VecN, helper, kernel,
};

const RULES: [CutoffRule; 3] = [CutoffRule::Mean, CutoffRule::Largest, CutoffRule::Own];

/// It spans 1 to 100 below `widest`. Every fifth particle changes it in each step.
#[helper]
fn cutoff_of(id: u64, step: u64, widest: f64) -> f64 {
    widest * 0.01_f64.powf(Random::new(3, id, if id % 5 == 0 { step / 2 } else { 0 }).uniform().powi(2))
}

/// A few boxes are long and thin, and every seventh changes in each step.
#[helper]
fn half_widths_of<const D: usize>(id: u64, step: u64) -> VecN<f64, D> {
    let mut random = Random::new(4, id, if id % 7 == 0 { step / 2 } else { 0 });
    let mut half_widths = VecN::<f64, D>::ZERO;
    for axis in 0..D {
        half_widths[axis] = 2.0 * random.uniform().powi(6);
    }
    half_widths
}

#[kernel]
fn resize<R: Real, const D: usize>(pebble: &mut Pebble<R, D>, #[id] id: u64, step: u64, widest: f64) {
    pebble.cutoff = R::of(cutoff_of(id, step, widest));
    pebble.half_widths = half_widths_of::<D>(id, step).cast();
}

#[kernel]
fn jiggle<R: Real, const D: usize>(pebble: &mut Pebble<R, D>, #[id] id: u64, step: u64) {
    pebble.x += jump::<D>(id, step).cast();
}

#[kernel(pair, symmetric)]
fn one<R: Real, const D: usize>(_r: VecN<R, D>) -> u64 {
    1
}

#[kernel]
fn cost<R: Real, const D: usize>(pebble: &Pebble<R, D>) -> f64 {
    1.0 + pebble.count as f64
}

/// What makes a pair, for the search of all of them.
#[derive(Clone, Copy)]
struct Test {
    rule: Option<CutoffRule>,
    has_boxes: bool,
    step: u64,
}

impl Test {
    /// The ids of a particle's neighbours among `others`, if the cutoff is off by `blur`.
    fn neighbors<const D: usize>(
        self,
        scene: &Scene<D>,
        id: u64,
        others: Option<&[VecN<f64, D>]>,
        blur: f64,
    ) -> Vec<u64> {
        let cutoff = |id| cutoff_of(id, self.step, scene.cutoff);
        let is_near = |&(other, r): &(u64, VecN<f64, D>)| {
            let limit = match self.rule {
                None => scene.cutoff,
                Some(CutoffRule::Mean) => 0.5 * (cutoff(id) + cutoff(other)),
                Some(CutoffRule::Largest) => cutoff(id).max(cutoff(other)),
                Some(_) => cutoff(id),
            };
            let widths =
                (half_widths_of::<D>(id, self.step) + half_widths_of(other, self.step)) * f64::from(self.has_boxes);
            VecN::<f64, D>(std::array::from_fn(|axis| (r[axis].abs() - widths[axis]).max(0.0))).norm() < limit + blur
        };
        let reach = scene.cutoff + if self.has_boxes { 7.0 } else { 0.1 };
        let candidates = match others {
            Some(others) => scene.around(scene.positions[id as usize - 1], others, reach),
            None => scene.neighbors(id, reach),
        };
        candidates.into_iter().filter(is_near).map(|(other, _)| other).collect()
    }

    fn check<R: Real, const D: usize>(
        self,
        pebbles: &mut Pebbles<R, D>,
        scene: &Scene<D>,
        others: Option<&[VecN<f64, D>]>,
        case: &str,
    ) -> Result<u64> {
        let blur = 2000.0 * R::EPSILON.to_f64();
        let mut total = 0;
        for (id, pebble) in by_id(pebbles)? {
            let [surely, possibly] = [-blur, blur].map(|blur| self.neighbors(scene, id, others, blur));
            let place = (case, self.step, id);
            assert!(
                (surely.len()..=possibly.len()).contains(&(pebble.count as usize)),
                "{place:?}: {pebble:?} {surely:?}"
            );
            if surely.len() == possibly.len() {
                assert_eq!(pebble.tags, surely.into_iter().map(tag_of).sum::<u64>(), "{place:?}");
            }
            total += pebble.count;
        }
        Ok(total)
    }
}

fn search<R: Real, const D: usize>(scene: &Scene<D>, test: Test, skin: f64) -> Neighbors<true, true> {
    let plain = Neighbors::within(scene.cutoff).skin(skin);
    match (test.rule, test.has_boxes) {
        (Some(rule), false) => plain.per_particle(Pebble::<R, D>::CUTOFF).cutoff_rule(rule),
        (Some(rule), true) => {
            plain.per_particle(Pebble::<R, D>::CUTOFF).cutoff_rule(rule).boxes(Pebble::<R, D>::HALF_WIDTHS)
        }
        (None, _) => plain.boxes(Pebble::<R, D>::HALF_WIDTHS),
    }
}

fn move_scene<const D: usize>(positions: &mut [VecN<f64, D>], step: u64) {
    (1..).zip(positions).for_each(|(id, position)| *position += jump(id, step));
}

/// Moves and resizes the particles over some steps, on these ranks and alone.
fn follow<R: Real, const D: usize>(
    context: &Context,
    mut scene: Scene<D>,
    test: Test,
    skin: f64,
    case: &str,
) -> Result<()> {
    let into = (Pebble::<R, D>::COUNT, Pebble::<R, D>::TAGS, Pebble::<R, D>::SEPARATIONS);
    let mut runs = Vec::new();
    for context in [context, &alone()?] {
        runs.push((pebbles::<R, D>(context, scene.domain, &scene.positions)?, search::<R, D>(&scene, test, skin)));
    }
    for step in 0..5 {
        for (pebbles, near) in &mut runs {
            pebbles.for_each(resize(step, scene.cutoff))?;
            pebbles.sum_pairs(near, note(), into)?;
        }
        let [(shared, near), (single, _)] = &mut runs[..] else { unreachable!() };
        let total = context.all_reduce(Test { step, ..test }.check(shared, &scene, None, case)?)?;
        let expected = by_id(single)?;
        assert!(by_id(shared)?.iter().all(|(id, pebble)| *pebble == expected[id]), "{case}: other bits at step {step}");
        if R::BYTES == 8 {
            let sides = if test.rule == Some(CutoffRule::Own) { 1 } else { 2 };
            assert_eq!(
                sides * shared.reduce_pairs(&mut search::<R, D>(&scene, test, skin).half(true), one())?,
                total,
                "{case}"
            );
            assert_eq!(sides * shared.reduce_pairs(near, note())?.0, total, "{case}");
        }
        if step == 2 {
            Balancer::new().weigh(shared, cost()).balance(1.0)?;
        }
        runs.iter_mut().try_for_each(|(pebbles, _)| pebbles.for_each(jiggle(step)))?;
        move_scene(&mut scene.positions, step);
    }
    Ok(())
}

fn follow_random<R: Real, const D: usize>(context: &Context, seeds: std::ops::Range<u64>) -> Result<()> {
    for seed in seeds {
        let dice = &mut Dice::new(seed);
        let mut scene = Scene::<D>::random(dice);
        let rule = RULES.get(seed as usize % 4).copied();
        let test = Test { rule, has_boxes: rule.is_none() || seed % 5 == 0, step: 0 };
        scene.positions.truncate(if test.has_boxes { 40 } else { 150 });
        follow::<R, D>(context, scene, test, [0.0, 0.1, 0.3][dice.below(3)], &format!("seed {seed}"))?;
    }
    Ok(())
}

fn tree_finds_all_pairs_of_uneven_sizes(context: &Context) -> Result<()> {
    follow_random::<f64, 3>(context, 0..12)?;
    follow_random::<f32, 2>(context, 100..104)
}

fn tree_takes_awkward_inputs(context: &Context) -> Result<()> {
    for (k, (case, scene)) in awkward_scenes().into_iter().enumerate() {
        // Steps are rounded in the corner, as those of the scene are.
        follow::<f64, 3>(context, scene, Test { rule: Some(RULES[k % 3]), has_boxes: false, step: 0 }, 0.2, case)?;
    }
    Ok(())
}

fn tree_searches_between_sets(context: &Context) -> Result<()> {
    for seed in 20..28 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        let rule = RULES.get(seed as usize % 4).copied();
        let test = Test { rule, has_boxes: rule.is_none(), step: 0 };
        let mut others = scene.positions.split_off(scene.positions.len() / 4);
        let mut own = pebbles::<f64, 3>(context, scene.domain, &scene.positions)?;
        let mut theirs = pebbles::<f64, 3>(context, scene.domain, &others)?;
        let mut near = search::<f64, 3>(&scene, test, 0.15);
        for step in 0..4 {
            own.for_each(resize(step, scene.cutoff))?;
            theirs.for_each(resize(step, scene.cutoff))?;
            own.sum_pairs_with(&mut theirs, &mut near, note(), (Pebble::COUNT, Pebble::TAGS, Pebble::SEPARATIONS))?;
            Test { step, ..test }.check(&mut own, &scene, Some(&others), &format!("seed {seed}"))?;
            own.for_each(jiggle(step))?;
            theirs.for_each(jiggle(step + 9))?;
            move_scene(&mut scene.positions, step);
            move_scene(&mut others, step + 9);
        }
    }
    Ok(())
}

fn scattered(count: usize, side: f64) -> Scene<3> {
    let dice = &mut Dice::new(5);
    let positions = (0..count).map(|_| Vec3::from([(); 3].map(|()| dice.between(0.0, side)))).collect();
    Scene { domain: Domain::periodic([0.0; 3], [side; 3]), cutoff: 2.0, positions }
}

/// Each adds to the ghosts, and then none has to build its list again.
fn tree_is_shared_by_searches_that_take_turns(context: &Context) -> Result<()> {
    let into = (Pebble::COUNT, Pebble::TAGS, Pebble::SEPARATIONS);
    let scene = scattered(300, 8.0);
    let mut pebbles = pebbles::<f64, 3>(context, scene.domain, &scene.positions)?;
    pebbles.for_each(resize(0, scene.cutoff))?;
    let uneven = Test { rule: Some(CutoffRule::Mean), has_boxes: false, step: 0 };
    let mut by_size = search::<f64, 3>(&scene, uneven, 0.1);
    let mut plain = Neighbors::within(scene.cutoff).skin(0.1);
    let mut without_list = search::<f64, 3>(&scene, uneven, 0.1).unlisted();
    for round in 0..4 {
        pebbles.sum_pairs(&mut by_size, note(), into)?;
        uneven.check(&mut pebbles, &scene, None, "by size")?;
        let listed = by_id(&mut pebbles)?;
        pebbles.sum_pairs(&mut without_list, note(), into)?;
        // From the next loop on, a CPU has a half list, which adds in another order.
        assert!(round > 0 || by_id(&mut pebbles)? == listed);
        pebbles.sum_pairs(&mut by_size, one(), Pebble::COUNT)?;
        uneven.check(&mut pebbles, &scene, None, "symmetric")?;
        pebbles.sum_pairs(&mut plain, note(), into)?;
        Test { rule: None, ..uneven }.check(&mut pebbles, &scene, None, "plain")?;
    }
    assert!(by_size.builds() <= 3 && plain.builds() == 1, "{} and {} builds", by_size.builds(), plain.builds());
    Ok(())
}

#[kernel]
fn one_is_wide(pebble: &mut Pebble, #[id] id: u64, wide: f64) {
    pebble.cutoff = if id == 1 { wide } else { 1.0 };
}

fn tree_costs_little_more_for_one_wide_particle(context: &Context) -> Result<()> {
    let scene = scattered(4000, 16.0);
    let cost = |wide: f64| {
        let before = context.usage().device_bytes;
        let mut pebbles = pebbles::<f64, 3>(context, scene.domain, &scene.positions)?;
        pebbles.for_each(one_is_wide(wide))?;
        let mut near = Neighbors::within(wide).skin(0.2).per_particle(Pebble::<f64, 3>::CUTOFF);
        pebbles.sum_pairs(&mut near, note(), (Pebble::COUNT, Pebble::TAGS, Pebble::SEPARATIONS))?;
        context.all_reduce((pebbles.ghost_count() as f64, (context.usage().device_bytes - before) as f64))
    };
    let (even, uneven) = (cost(1.0)?, cost(10.0)?);
    assert!(uneven.0 < 1.5 * even.0 && uneven.1 < 2.0 * even.1, "ghosts and bytes: {uneven:?} against {even:?}");
    Ok(())
}

#[kernel]
fn push_neighbors(pebble: &mut Pebble, #[near] mut near: NearMut<Vec3>) {
    pebble.count = 0;
    while near.advance() {
        pebble.count += 1;
        near.add(Vec3::new(0.99, 0.0, 0.0));
    }
}

/// Their shares would overflow the sums that serve smaller lists.
fn a_particle_may_have_many_neighbors(context: &Context) -> Result<()> {
    const COUNT: u64 = 300_000;
    let mut positions = scattered(COUNT as usize, 300.0).positions;
    positions.push(Vec3::ZERO);
    positions.swap(0, COUNT as usize);
    let mut pebbles = pebbles::<f64, 3>(context, Domain::open([0.0; 3], [300.0; 3]), &positions)?;
    pebbles.for_each(one_is_wide(1e4))?;
    let mut near = Neighbors::within(1e4).per_particle(Pebble::<f64, 3>::CUTOFF);
    pebbles.for_each_near_mut(&mut near, (), push_neighbors(), Pebble::SEPARATIONS)?;
    let wide = pebbles.entries()?.find(|entry| entry.id == 1).unwrap().particle;
    assert!(wide.count == COUNT && (wide.separations[0] - 0.99 * COUNT as f64).abs() < 1e-9, "{wide:?}");
    Ok(())
}

/// One cell holds them all.
fn tree_is_not_needed_for_a_crowd(context: &Context) -> Result<()> {
    let scene = Scene { domain: Domain::open([-9.0; 3], [9.0; 3]), cutoff: 1.0, positions: vec![Vec3::ZERO] };
    let crowd: Vec<_> = scattered(3000, 0.01).positions.into_iter().map(|x| x + Vec3::splat(0.5)).collect();
    let mut results = Vec::new();
    for context in [context, &alone()?] {
        let mut probe = pebbles::<f64, 3>(context, scene.domain, &scene.positions)?;
        let mut others = pebbles::<f64, 3>(context, scene.domain, &crowd)?;
        let into = (Pebble::COUNT, Pebble::TAGS, Pebble::SEPARATIONS);
        probe.sum_pairs_with(&mut others, &mut Neighbors::within(1.0), note(), into)?;
        Test { rule: None, has_boxes: false, step: 0 }.check(&mut probe, &scene, Some(&crowd), "crowd")?;
        results.push(by_id(&mut probe)?);
    }
    assert!(results[0].is_empty() || results[0] == results[1]);
    Ok(())
}

fn a_list_that_cannot_fit_is_refused_at_once(context: &Context) -> Result<()> {
    let context = Config::new().backend(context.backend()).memory_limit(Side::Device, 1 << 28).local()?;
    let domain = Domain::open([-99.0; 3], [99.0; 3]);
    let mut pebbles = pebbles::<f64, 3>(&context, domain, &vec![Vec3::ZERO; 100_000])?;
    let refusal = pebbles.reduce_pairs(&mut Neighbors::within(1.0), one());
    assert_error(refusal, ErrorKind::OutOfMemory, "e9 neighbours on one rank");
    assert_eq!(pebbles.count()?, 100_000);
    Ok(())
}

fn tree_refuses_bad_sizes(context: &Context) -> Result<()> {
    let scene = scattered(9, 5.0);
    let count = |pebble: Pebble, near: Neighbors<true, true>| {
        let mut pebbles = pebbles::<f64, 3>(context, scene.domain, &scene.positions)?;
        if context.rank() == 0 {
            pebbles.push_with_id(77, pebble)?;
        }
        pebbles.reduce_pairs(&mut { near }, one())
    };
    let by_size = |widest| Neighbors::within(widest).per_particle(Pebble::<f64, 3>::CUTOFF);
    let sized = |cutoff| Pebble { cutoff, ..corpuscle::Aggregate::zero() };
    for cutoff in [-1.0, f64::NAN, f64::INFINITY, 2.5] {
        assert_error(count(sized(cutoff), by_size(2.0)), ErrorKind::Input, "the cutoff of particle 77 is not between");
    }
    assert_eq!(count(sized(0.0), by_size(1e100))?, 0);
    assert_error(count(sized(1e4), by_size(1e100)), ErrorKind::Input, "periodic images of the box, over the limit");
    for width in [-1.0, f64::NAN] {
        let flawed = Pebble { half_widths: Vec3::new(0.0, width, 0.0), ..sized(0.0) };
        let boxes = Neighbors::within(1.0).boxes(Pebble::<f64, 3>::HALF_WIDTHS);
        assert_error(count(flawed, boxes), ErrorKind::Input, "a half width of particle 77 is negative or not finite");
    }
    let of_another_type = Neighbors::within(1.0).boxes(Pebble::<f32, 3>::HALF_WIDTHS);
    assert_error(count(sized(0.0), of_another_type), ErrorKind::Input, "`boxes` names no property");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            tree_finds_all_pairs_of_uneven_sizes,
            tree_takes_awkward_inputs,
            tree_searches_between_sets,
            tree_is_shared_by_searches_that_take_turns,
            tree_costs_little_more_for_one_wide_particle,
            tree_is_not_needed_for_a_crowd,
            tree_refuses_bad_sizes,
        ],
    );
    suite.local(named![a_particle_may_have_many_neighbors, a_list_that_cannot_fit_is_refused_at_once]);
}
