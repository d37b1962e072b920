//! Team kernels, against serial loops. tests/language/refused.txt has those that must not compile.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::named;
use corpuscle::teams::{Lanes, Team};
use corpuscle::{Aggregate, All, ArgMin, Array, ArrayView, Atomic, Backend, Config, Context, ErrorKind, Max, Result};
use corpuscle::{Vec3, Vector, View, helper, kernel};

fn noise(len: usize) -> Vec<f64> {
    let mut dice = Dice::new(len as u64);
    (0..len).map(|_| dice.between(-1.0, 1.0)).collect()
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Body {
    label: u32,
    pull: Vec3,
}

#[helper]
fn attraction(here: Vec3, source: Vec3) -> Vec3 {
    let r = source - here;
    r * (1.0 / (r.norm_squared() + 0.01).sqrt().powi(3))
}

#[kernel(team)]
fn gravity<const N: usize>(team: Team<N>, positions: &View<Vec3>) -> Lanes<Vec3, N> {
    let len = positions.len();
    let here = team.each(|lane| positions.get((team.index() * N + lane.index()) % len));
    let mut pull = team.each(|_| Vec3::ZERO);
    for first in (0..len).step_by(N) {
        let sources = team.share(|lane| positions.get((first + lane.index()) % len));
        pull = team.each(|lane| {
            let present = &sources[..N.min(len - first)];
            present.iter().fold(pull.get(lane), |sum, source| sum + attraction(here.get(lane), *source))
        });
    }
    pull
}

fn tiled_gravity_matches_all_pairs(context: &Context) -> Result<()> {
    for len in [0, 1, 95, 96, 97, 500] {
        let places: Vec<_> = noise(3 * len).chunks(3).map(|x| Vec3::new(x[0], x[1], x[2])).collect();
        let pull_on = |here| places.iter().fold(Vec3::ZERO, |sum, &source| sum + attraction(here, source));
        let expected: Vec<_> = places.iter().map(|&here| Body { label: 7, pull: pull_on(here) }).collect();
        let positions = Vector::from_slice(context, &places)?;
        let mut bodies = Vector::from_slice(context, &vec![Body { label: 7, pull: Vec3::ZERO }; len])?;
        bodies.fill_by_teams(Body::PULL, gravity::<96>(&*positions.to_kernel(All)?))?;
        assert!(bodies.to_vec()? == expected, "length {len}");
    }
    Ok(())
}

/// Tiles of 4 x 8 points, and their halos.
#[kernel(team)]
fn blur(team: Team<32, [i64; 2]>, old: &ArrayView<f64, 2>, last: [i64; 2]) -> Lanes<f64, 32> {
    let [row, column] = team.index();
    let patch: &[f64; 60] = team.tile(|k| {
        let i = 4 * row - 1 + k as i64 / 10;
        let j = 8 * column - 1 + k as i64 % 10;
        old.get([i.clamp(0, last[0]), j.clamp(0, last[1])])
    });
    team.each(|lane| {
        let center = 10 * (lane.index() / 8 + 1) + lane.index() % 8 + 1;
        patch[center - 10] + patch[center + 10] - 2.0 * patch[center - 1] + patch[center + 1]
    })
}

fn tiles_cover_a_part_of_an_array(context: &Context) -> Result<()> {
    let values = noise(13 * 21);
    let old = Array::over(Vector::from_slice(context, &values)?, [13, 21])?;
    let view = old.to_kernel(All)?;
    let mut new = Array::<f64, 2>::new(context, [15, 23])?;
    new.fill(9.0)?;
    new.slice_mut([1..14, 1..22])?.fill_by_teams([4, 8], All, blur(&view, [12, 20]))?;
    let at = |i: i64, j: i64| values[(21 * i.clamp(0, 12) + j.clamp(0, 20)) as usize];
    for (flat, found) in new.to_vec()?.into_iter().enumerate() {
        let i = flat as i64 / 23 - 1;
        let j = flat as i64 % 23 - 1;
        let is_inside = (0..13).contains(&i) && (0..21).contains(&j);
        let blurred = at(i - 1, j) + at(i + 1, j) - 2.0 * at(i, j - 1) + at(i, j + 1);
        assert_eq!(found, if is_inside { blurred } else { 9.0 }, "at {i}, {j}");
    }
    assert_error(new.fill_by_teams([4, 4], All, blur(&view, [12, 20])), ErrorKind::Input, "a tile of [4, 4]");
    Ok(())
}

#[kernel(team)]
fn survey<const N: usize>(team: Team<N>, values: &View<f64>) -> (f64, ArgMin<f64>, u8) {
    let own = team.each(|lane| values.get(team.index() * N + lane.index()));
    let (sum, lowest) = team.reduce(|lane| (own.get(lane), ArgMin::of(own.get(lane), lane.index())));
    (sum, lowest, team.reduce(|lane| (own.get(lane) > 0.9) as u8))
}

#[kernel(team)]
fn running<const N: usize>(team: Team<N>, values: &View<f64>) -> Lanes<(f64, usize), N> {
    team.exclusive_scan(|lane| (values.get(team.index() * N + lane.index()), lane.index()))
}

/// Checks the reductions and the scan of five teams, and returns their float sums.
fn sums_of_teams<const N: usize>(context: &Context) -> Result<Vec<f64>> {
    let values = noise(5 * N);
    let vector = Vector::from_slice(context, &values)?;
    let view = vector.to_kernel(All)?;
    let mut surveys = Vector::<(f64, ArgMin<f64>, u8)>::zeros(context, 5)?;
    let mut scans = Vector::<(f64, usize)>::zeros(context, 5 * N)?;
    surveys.fill_by_teams(All, survey::<N>(&view))?;
    scans.fill_by_teams(All, running::<N>(&view))?;
    let mut sums = Vec::new();
    for ((own, (sum, lowest, large)), scan) in values.chunks(N).zip(surveys.iter()?).zip(scans.to_vec()?.chunks(N)) {
        assert_close(sum, own.iter().sum(), 1e-12, "a total");
        assert_eq!(lowest.get(), own.iter().copied().zip(0..).min_by(|a, b| a.0.total_cmp(&b.0)));
        assert_eq!(large as usize, own.iter().filter(|&&value| value > 0.9).count());
        sums.push(sum);
        for (lane, &(before, lanes)) in scan.iter().enumerate() {
            assert_close(before, own[..lane].iter().sum(), 1e-12, lane);
            assert_eq!(lanes, (0..lane).sum::<usize>());
            sums.push(before);
        }
    }
    Ok(sums)
}

fn totals_are_right_and_have_the_bits_of_the_cpu(context: &Context) -> Result<()> {
    let cpu = Config::new().backend(Backend::Cpu).threads(1).local()?;
    assert!(sums_of_teams::<32>(context)? == sums_of_teams::<32>(&cpu)?);
    assert!(sums_of_teams::<1024>(context)? == sums_of_teams::<1024>(&cpu)?);
    Ok(())
}

const RING: usize = 160;

/// Smooths a ring of values until they change little, which takes each team another number of rounds.
#[kernel(team)]
fn relax(team: Team<RING>, start: &View<f64>) -> Lanes<f64, RING> {
    let mut heat = team.each(|lane| start.get(team.index() * RING + lane.index()));
    loop {
        let old = team.share(|lane| heat.get(lane));
        heat = team.each(|lane| smoothed(old, lane.index()));
        let Max(change) = team.reduce(|lane| Max((heat.get(lane) - old[lane.index()]).abs()));
        if change < 1e-3 {
            return heat;
        }
    }
}

#[helper]
fn smoothed(ring: &[f64], k: usize) -> f64 {
    0.5 * ring[k] + 0.25 * (ring[(k + 1) % RING] + ring[(k + RING - 1) % RING])
}

fn phases_repeat_until_a_team_agrees(context: &Context) -> Result<()> {
    let start = noise(20 * RING);
    let mut heat = Vector::<f64>::zeros(context, start.len())?;
    heat.fill_by_teams(All, relax(&*Vector::from_slice(context, &start)?.to_kernel(All)?))?;
    for (found, ring) in heat.to_vec()?.chunks(RING).zip(start.chunks(RING)) {
        let mut ring = ring.to_vec();
        loop {
            let old = ring.clone();
            ring = (0..RING).map(|k| smoothed(&old, k)).collect();
            if ring.iter().zip(old).all(|(new, old)| (new - old).abs() < 1e-3) {
                break;
            }
        }
        assert!(found == ring);
    }
    Ok(())
}

/// It would never end if the lanes went on without those that fault.
#[kernel(team)]
fn overrun(team: Team<128>, values: &View<u32>, first_to_fault: usize) {
    loop {
        let shared = team.share(|lane| values.get((team.index() == 2 && lane.index() >= first_to_fault) as usize));
        if team.index() != 2 || team.reduce(|lane| shared[lane.index()]) == 12_345 {
            break;
        }
    }
}

fn a_fault_ends_its_team(context: &Context) -> Result<()> {
    let values = Vector::from_slice(context, &[1_u32])?;
    for first_to_fault in [0, 64, 127] {
        let outcome = context.for_each_team(400, overrun(&*values.to_kernel(All)?, first_to_fault));
        assert_error(
            outcome.and(context.wait()),
            ErrorKind::Kernel,
            "`overrun`: index 1 is out of bounds for length 1",
        );
    }
    Ok(())
}

#[helper]
fn count_one(count: &Atomic<u32>) {
    count.add(0, 1);
}

#[kernel(team)]
fn count_lanes(team: Team<64>, count: &Atomic<u32>) {
    team.each(|_| count_one(count));
}

#[kernel(team)]
fn count_teams(_team: Team<64>, count: &Atomic<u32>) {
    count_one(count);
}

#[kernel(team)]
fn two_tiles<const LEN: usize>(team: Team<64>) -> usize {
    let first = team.tile::<3072>(|k| k);
    let second = team.tile::<LEN>(|k| 2 * first[k % 3072]);
    first[team.index()] + second[LEN - 1 - team.index()]
}

fn what_a_gpu_cannot_do_fails_everywhere(context: &Context) -> Result<()> {
    let mut count = Vector::<u32>::zeros(context, 1)?;
    context.for_each_team(3, count_lanes(&*count.to_atomic(All)?))?;
    let outside = context.for_each_team(3, count_teams(&*count.to_atomic(All)?));
    assert_error(outside, ErrorKind::Input, "`count_teams` prints or uses an `Atomic` outside a phase");
    assert_eq!(count.get(0)?, 192);

    let mut results = Vector::<usize>::zeros(context, 2)?;
    results.fill_by_teams(All, two_tiles::<3072>())?;
    assert_error(results.fill_by_teams(All, two_tiles::<3073>()), ErrorKind::Input, "shares 49160 bytes");
    assert_eq!(results.to_vec()?, [6142, 6141]);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        tiled_gravity_matches_all_pairs,
        tiles_cover_a_part_of_an_array,
        totals_are_right_and_have_the_bits_of_the_cpu,
        phases_repeat_until_a_team_agrees,
        a_fault_ends_its_team,
        what_a_gpu_cannot_do_fails_everywhere,
    ]);
}
