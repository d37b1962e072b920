//! Ranks that bring different sets, settings or ids to a collective all get an error, and lose nothing.

use crate::common::{HOST_BYTES, Outcome, PROGRAM, Suite, assert_error, can_run, launcher};
use crate::dots::{Dot, Dots, cube, dot, dots, pairs, shift};
use crate::named;
use corpuscle::{Aggregate, Backend, Context, ErrorKind, Lattice, Neighbors, Particles, Result, Shape, Vec3, kernel};

#[derive(Aggregate)]
struct Wide {
    #[position]
    x: Vec3,
    load: [f64; 40],
}

/// Points one apart, of which a migration moves some.
fn row_of_dots(context: &Context, count: u32) -> Result<Dots> {
    let positions: Vec<_> = (0..count).map(|k| [f64::from(k) + 0.5; 3]).collect();
    dots(context, cube(9.0), &positions)
}

/// Asserts the error of a mix-up, which a lone rank cannot have.
#[track_caller]
pub fn assert_refused<T>(context: &Context, result: Result<T>, kind: ErrorKind, text: &str) {
    if context.ranks() > 1 { assert_error(result, kind, text) } else { assert!(result.is_ok()) }
}

#[track_caller]
pub fn assert_mixed_up<T>(context: &Context, result: Result<T>) {
    assert_refused(context, result, ErrorKind::Communication, "with different containers");
}

/// As in a loop over a `HashMap`, at the sets' first collective and at a later one.
fn mixed_up_sets_of_one_type(context: &Context) -> Result<()> {
    let mut sets = [row_of_dots(context, 9)?, row_of_dots(context, 5)?];
    let own_first = usize::from(context.rank() == 1);
    for _ in 0..2 {
        assert_mixed_up(context, sets[own_first].migrate());
        assert_mixed_up(context, pairs(&mut sets[1 - own_first], &mut Neighbors::within(2.0)));
        for (set, count) in sets.iter_mut().zip([9, 5]) {
            set.migrate()?;
            assert_eq!(set.count()?, count);
        }
    }
    Ok(())
}

fn mixed_up_sets_of_two_widths(context: &Context) -> Result<()> {
    let mut narrow = row_of_dots(context, 9)?;
    let mut wide = Particles::new(context, cube(9.0))?;
    for k in 0..9 {
        wide.push(Wide { x: Vec3::splat(f64::from(k)), load: [1.0; 40] })?;
    }
    assert_mixed_up(context, if context.rank() == 1 { wide.migrate() } else { narrow.migrate() });
    wide.migrate()?;
    narrow.migrate()?;
    assert_eq!((narrow.count()?, wide.count()?), (9, 9 * context.ranks() as u64));
    Ok(())
}

fn a_spare_set_on_one_rank_is_harmless(context: &Context) -> Result<()> {
    let spare_before = (context.rank() == 0).then(|| row_of_dots(context, 3)).transpose()?;
    let mut first = row_of_dots(context, 9)?;
    let spare_between = (context.rank() == 0).then(|| row_of_dots(context, 3)).transpose()?;
    let mut second = row_of_dots(context, 5)?;
    assert_eq!(pairs(&mut second, &mut Neighbors::within(2.0))?, 4);
    assert_eq!(pairs(&mut first, &mut Neighbors::within(2.0))?, 9);
    drop((spare_before, spare_between));
    Ok(())
}

fn a_rank_may_replace_its_part_of_a_set(context: &Context) -> Result<()> {
    let mut set = row_of_dots(context, 9)?;
    set.migrate()?;
    if context.rank() == 0 {
        let own: Vec<_> = set.entries()?.collect();
        set = Particles::new(context, cube(9.0))?;
        own.iter().try_for_each(|entry| set.push_with_id(entry.id, entry.particle))?;
    }
    assert_eq!(pairs(&mut set, &mut Neighbors::within(2.0))?, 9);
    Ok(())
}

#[kernel]
fn leave_as_it_is(_: &mut Dot<f64, 3>) {}

fn mixed_up_settings(context: &Context) -> Result<()> {
    let own = if context.rank() == 1 { 1.5 } else { 1.0 };
    let differ = |result: Result<()>| assert_refused(context, result, ErrorKind::Input, "the ranks differ in");
    differ(Dots::<f64, 3>::new(context, cube(9.0 * own))?.migrate());
    differ(pairs(&mut row_of_dots(context, 9)?, &mut Neighbors::within(own)).map(drop));
    differ(row_of_dots(context, 9)?.plan_ghosts(own));
    differ(row_of_dots(context, 0)?.fill(Lattice::simple(own), Shape::everywhere(), leave_as_it_is()).map(drop));
    Ok(())
}

#[kernel]
fn sum_of_ids(_: &Dot<f64, 3>, #[id] id: u64) -> u64 {
    id
}

/// Rank 1 cannot know of rank 0's ids, so its own first one is among them.
fn an_id_given_twice_is_refused_before_its_use(context: &Context) -> Result<()> {
    let mut set = Dots::new(context, cube(9.0))?;
    if context.rank() == 0 {
        (1..=6).try_for_each(|id| set.push_with_id(id, dot(id, [id as f64; 3])))?;
    }
    context.barrier()?;
    if context.rank() == 1 {
        set.push(dot(0, [8.0; 3]))?;
    } else if context.ranks() == 1 {
        set.push_with_id(1, dot(0, [8.0; 3]))?;
    }
    let cause = "two particles have the id 1";
    assert_error(set.reduce(sum_of_ids()), ErrorKind::Input, cause);
    assert_error(set.migrate(), ErrorKind::Input, cause);
    assert_error(pairs(&mut set, &mut Neighbors::within(1.0)), ErrorKind::Input, cause);
    assert_eq!(set.count()?, 7);
    Ok(())
}

fn ids_pushed_after_a_collective_are_distinct(context: &Context) -> Result<()> {
    let mut set = row_of_dots(context, 6)?;
    set.migrate()?;
    let own = set.push(dot(0, [8.0; 3]))?;
    let mut new = context.gather(0, &own)?;
    new.sort_unstable();
    assert!(own > 6 && new.windows(2).all(|ids| ids[0] < ids[1]));
    set.migrate()
}

/// The host has no room for the messages of the ranks that have particles. The other rank must learn of it too.
fn a_message_does_not_fit(context: &Context) -> Result<()> {
    let mut set = Dots::new(context, cube(30.0))?;
    let count = set.fill(Lattice::simple(0.25), Shape::cuboid([0.0; 3], [5.0; 3]), leave_as_it_is())?;
    set.for_each(shift(Vec3::splat(24.0)))?;
    assert_error(set.migrate(), ErrorKind::OutOfMemory, "a message");
    assert_eq!(set.count()?, count);

    set.for_each(shift(Vec3::splat(-24.0)))?;
    assert_error(
        set.plan_ghosts(6.0).and_then(|()| set.ghost_get(corpuscle::All)),
        ErrorKind::OutOfMemory,
        "a message",
    );
    assert_eq!(set.count()?, count);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            mixed_up_sets_of_one_type,
            mixed_up_sets_of_two_widths,
            mixed_up_settings,
            a_spare_set_on_one_rank_is_harmless,
            a_rank_may_replace_its_part_of_a_set,
            an_id_given_twice_is_refused_before_its_use,
            ids_pushed_after_a_collective_are_distinct
        ],
    );
    suite.programs(named![a_message_does_not_fit]);
    for backend in [Backend::Mirror, Backend::Cuda] {
        suite.test(format!("a_message_does_not_fit::{backend}"), can_run(backend, 3), move || {
            let mut job = launcher(std::env::current_exe().unwrap(), backend, 3);
            Outcome::of(job.env(PROGRAM, "a_message_does_not_fit").env(HOST_BYTES, "100000")).succeeds();
        });
    }
}
