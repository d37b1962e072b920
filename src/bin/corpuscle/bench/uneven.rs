//! Particles that are not a uniform liquid: the examples `chute` and `galaxy`, and searches that cells serve badly.

use super::Bench;
use super::examples::{find_example, find_lammps_data};
use super::process::{Summary, command};
use super::published::Published;
use super::table::{Baseline, Limit};
use super::timing::{median, median_of_three};
use corpuscle::{Aggregate, Context, Domain, Neighbors, Particles, Random, Result, Vec3, kernel};
use std::path::Path;

const SCATTERED: u64 = 20_000;
/// At this side of their cube, each has about 14 others within the cutoff and the skin.
const SIDE: f64 = 23.5;
const SKIN: f64 = 0.3;

#[derive(Aggregate)]
struct Grain {
    #[position]
    x: Vec3,
    diameter: f64,
    contacts: u32,
}

#[kernel]
fn scatter(grain: &mut Grain, #[id] id: u64, widest: f64) {
    let mut random = Random::new(1, id, 0);
    grain.x = Vec3::new(random.uniform(), random.uniform(), random.uniform()) * SIDE;
    grain.diameter = if id == 0 { widest } else { 1.0 };
}

#[kernel(pair)]
fn touch(_r: Vec3) -> u32 {
    1
}

/// Grains in a cube, of which one may be wider than the rest, in an open box that may be far larger.
struct Search {
    grains: Particles<Grain>,
    near: Neighbors<true, true>,
    bytes: f64,
}

impl Search {
    fn new(context: &Context, widest: f64, box_side: f64) -> Result<Self> {
        let bytes_before = context.usage().device_bytes;
        let mut grains = Particles::new(context, Domain::open([0.0; 3], [box_side; 3]))?;
        for id in 0..SCATTERED {
            grains.push_with_id(id, Grain::zero())?;
        }
        grains.for_each(scatter(widest))?;
        let near = Neighbors::within(widest).skin(SKIN).per_particle(Grain::DIAMETER);
        let mut search = Self { grains, near, bytes: 0.0 };
        search.rebuild_and_sum()?;
        search.bytes = (context.usage().device_bytes - bytes_before) as f64;
        Ok(search)
    }

    fn rebuild_and_sum(&mut self) -> Result<()> {
        self.grains.migrate()?;
        self.grains.sum_pairs(&mut self.near, touch(), Grain::CONTACTS)
    }
}

fn searches(bench: &mut Bench<'_>) -> Result<()> {
    let mut even = Search::new(bench.context, 1.0, SIDE)?;
    for (case, widest, box_side) in [("one ten times as wide", 10.0, SIDE), ("in a box of 1e8", 1.0, 1e8)] {
        let mut other = Search::new(bench.context, widest, box_side)?;
        let [usual, seconds] =
            bench.time_in_turns([&mut || even.rebuild_and_sum(), &mut || other.rebuild_and_sum()])?;
        let twice = |usual: f64| Limit { name: "twice the usual", most: 2.0 * usual };
        bench.print_cost(&format!("search of {SCATTERED}, {case}, ms"), 1e3 * seconds, twice(1e3 * usual))?;
        bench.print_cost(&format!("search of {SCATTERED}, {case}, MB"), other.bytes / 1e6, twice(even.bytes / 1e6))?;
    }
    Ok(())
}

fn run(bench: &Bench<'_>, example: &Path, flags: &str) -> Result<Summary> {
    let context = bench.context;
    Summary::of(&mut command(
        example,
        &format!("--backend {} --threads {} {flags}", context.backend(), context.threads()),
    ))
}

/// The two packings take turns, so that they meet the same noise.
fn sizes(bench: &mut Bench<'_>, chute: &Path, even_copies: &str, uneven_copies: &str, steps: u32) -> Result<()> {
    let rate = |size_ratio: u32, copies: &str| {
        let summary =
            run(bench, chute, &format!("--size-ratio {size_ratio} --replicate {copies} --steps {steps} --thermo 0"))?;
        Ok::<_, corpuscle::Error>(summary.number("contacts_per_second") / 1e6)
    };
    let mut even = Vec::new();
    let mut uneven = Vec::new();
    for _ in 0..3 {
        even.push(rate(1, even_copies)?);
        uneven.push(rate(10, uneven_copies)?);
    }
    let baseline = Baseline { name: "equal sizes", rate: Some(median(even)), target: 0.5 };
    bench.print_rate("chute, sizes 1 to 10, M contacts/s", median(uneven), baseline)
}

fn galaxies(bench: &mut Bench<'_>, galaxy: &Path) -> Result<()> {
    let of = |stars: u32| run(bench, galaxy, &format!("--particles {stars} --precision f32 --steps 5"));
    // This fills the cache with the kernels that the first move of the stars calls for.
    of(1_000_000)?;
    let [million, ten_million] = [of(1_000_000)?, of(10_000_000)?];
    for (case, key, most) in [("gravity", "seconds_per_force", 0.025), ("32 nearest", "seconds_per_search", 0.05)] {
        bench.print_cost(&format!("{case} of a million, s"), million.number(key), Limit::of(most))?;
        let growth = ten_million.number(key) / million.number(key);
        bench.print_cost(&format!("{case}, time for ten times as many"), growth, Limit::of(14.0))?;
    }
    let growth = ten_million.number("device_bytes") / million.number("device_bytes");
    bench.print_cost("galaxy, memory for ten times as many", growth, Limit::of(11.0))
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    searches(bench)?;
    if let Some(chute) = find_example("chute")? {
        if let Some(data) = find_lammps_data("data.chute") {
            let rate = median_of_three(|_| {
                let mut run = command(&chute, "--backend cuda --replicate 8 4 1 --steps 1000 --thermo 0 --input");
                Ok(Summary::of(run.arg(&data))?.million_atom_steps_per_second())
            })?;
            let lammps = bench.published("LAMMPS with Kokkos", Published::on_h100_only(990.0), 2.02);
            bench.print_rate("chute of 1024000, M atom-steps/s", rate, lammps)?;
        }
        sizes(bench, &chute, "11 11 1", "8 8 1", 1000)?;
    }
    find_example("galaxy")?.map_or(Ok(()), |galaxy| galaxies(bench, &galaxy))
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    searches(bench)?;
    find_example("chute")?.map_or(Ok(()), |chute| sizes(bench, &chute, "2 2 1", "2 1 1", 300))
}
