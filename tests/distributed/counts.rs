//! What the busiest rank does for each operation at 8, 27 and 64 ranks, when every rank has the same load.
//!
//! With `--nocapture` it prints the table of docs/clusters.md.

use crate::common::{Shared, Suite, can_run, job};
use crate::dots::{Dot, Dots, cube, dot, record, shift};
use crate::named;
use corpuscle::fourier::Fft;
use corpuscle::{
    All, Backend, Balancer, CheckpointWriter, Context, Grid, Max, Mesh, Neighbors, Particles, Reader, Result, Vec3,
    Writer, kernel,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A rank has a cube of so many particles or points along each side.
const SIDE_OF_RANK: usize = 12;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct Counts {
    agreements: u64,
    messages: u64,
    bytes: u64,
    /// The mean of the ranks, where the others are maxima.
    bytes_read: u64,
}

fn bytes_read() -> Result<u64> {
    let statistics = std::fs::read_to_string("/proc/self/io")?;
    Ok(statistics.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok()).unwrap())
}

fn count(context: &Context, name: &str, operation: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = context.message_counts();
    let read_before = bytes_read()?;
    operation()?;
    let read = bytes_read()? - read_before;
    let after = context.message_counts();
    let (Max(agreements), Max(messages), Max(bytes), read) = context.all_reduce((
        Max(after.agreements - before.agreements),
        Max(after.messages - before.messages),
        Max(after.bytes - before.bytes),
        read,
    ))?;
    if context.rank() == 0 {
        let counts = Counts { agreements, messages, bytes, bytes_read: read / context.ranks() as u64 };
        println!("{}", serde_json::json!([name, counts]));
    }
    Ok(())
}

#[kernel]
fn uneven_cost(dot: &Dot<f64, 3>, side: f64) -> f64 {
    1.0 + dot.x[0] / side / 4.0
}

fn count_operations(context: &Context) -> Result<()> {
    let side = SIDE_OF_RANK * (context.ranks() as f64).cbrt().round() as usize;
    let mut dots: Dots = Particles::new(context, cube(side as f64))?;
    for k in (0..side.pow(3)).skip(context.rank()).step_by(context.ranks()) {
        let place = [k % side, k / side % side, k / side / side].map(|along| along as f64 + 0.4);
        dots.push_with_id(k as u64 + 1, dot(k as u64, place))?;
    }
    let mut near = Neighbors::within(1.2).skin(0.3);
    let mut step = |dots: &mut Dots, distance: f64| {
        dots.for_each(shift(Vec3::splat(distance)))?;
        dots.sum_pairs(&mut near, record(), (Dot::COUNT, Dot::TAGS, Dot::SEPARATIONS))
    };
    step(&mut dots, 0.0)?;
    count(context, "step", || step(&mut dots, 0.01))?;
    count(context, "rebuild", || step(&mut dots, 1.0))?;
    count(context, "balancing", || Balancer::new().weigh(&mut dots, uneven_cost(side as f64)).balance(1.0).map(drop))?;

    let mut grid = Grid::<f64, 3>::new(context, Mesh::new(cube(1.0), [side; 3]))?;
    let mut fft = Fft::<f64, 3>::new();
    fft.forward(&mut grid, All)?;
    count(context, "FFT", || fft.forward(&mut grid, All))?;

    let folder = Shared::new(context)?;
    let text = folder.path.join("dots.xyz");
    count(context, "text output", || Writer::new(&text).write(&mut dots))?;
    count(context, "input", || Reader::new(&text).read(context).map(|_: Dots| ()))?;
    count(context, "checkpoint", || CheckpointWriter::new(context, &folder.path)?.add("dots", &mut dots)?.commit())
}

fn only_what_must_grows_with_the_ranks() {
    let [few, some, many] = [8, 27, 64].map(|ranks| {
        let output = job("count_operations", Backend::Cpu, ranks).succeeds();
        output.lines().skip(1).map(|line| serde_json::from_str(line).expect(line)).collect::<BTreeMap<String, Counts>>()
    });
    assert_eq!(many.len(), 7);
    for (name, at_64) in &many {
        println!("{name}\n   8: {:?}\n  27: {:?}\n  64: {at_64:?}", few[name], some[name]);
    }
    for (name, at_64) in &many {
        let at_8 = few[name];
        // From 8 ranks to 64 their tree gets twice as deep, and a rank's neighbours go from 7 to 26. A transform's
        // transposes are among the root of the ranks.
        assert!(at_64.messages <= 4 * at_8.messages, "{name}");
        assert!(at_64.bytes_read <= at_8.bytes_read * 3 / 2 + 1000, "{name}");
        let (agreements, bytes) = match name.as_str() {
            "balancing" => (2 * at_8.agreements, 4 * at_8.bytes),
            // One rank reads the file, which is eight times as long, and deals it out in rounds.
            "input" => (2 * at_8.agreements, 3 * 64 * at_64.bytes_read),
            _ => (at_8.agreements, 3 * at_8.bytes),
        };
        assert!(at_64.agreements <= agreements && at_64.bytes <= bytes, "{name}");
    }
}

pub fn add(suite: &mut Suite) {
    suite.programs(named![count_operations]);
    let is_possible = can_run(Backend::Cpu, 64) && cfg!(target_os = "linux");
    suite.test("only_what_must_grows_with_the_ranks", is_possible, only_what_must_grows_with_the_ranks);
}
