//! A dam breaks onto a box (SPHERIC test 2), by weakly compressible SPH with dynamic load balancing.

use corpuscle::cli::{self, Options, Report, positive};
use corpuscle::{Aabb, Writer, helper, kernel};
use corpuscle::{Aggregate, Balancer, Context, Digest, Domain, Lattice, Max, Neighbors, Particles, Result, Shape};
use std::{fmt::Write, path::PathBuf, time::Instant};

#[derive(clap::Parser)]
struct Arguments {
    /// The spacing of the particles, in metres
    #[arg(long, default_value_t = 0.04, value_parser = positive)]
    dp: f64,
    /// The time to stop at
    #[arg(long, value_name = "SECONDS", default_value_t = 0.1, value_parser = positive)]
    end: f64,
    /// Stop after this many steps instead
    #[arg(long)]
    steps: Option<u64>,
    #[arg(long, default_value = "on", value_parser = ["on", "off"])]
    balance: String,
    /// Where the pressures and water heights go, every 0.01 s
    #[arg(long, value_name = "FILE.csv", default_value = "probes.csv")]
    probes: PathBuf,
    /// Where the fluid goes, as often
    #[arg(long, value_name = "FILE.pvd")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

type Vec3 = corpuscle::Vec3<f32>;

const TANK: [f64; 3] = [3.22, 1.0, 2.0];
const REST_DENSITY: f32 = 1000.0;
const SOUND_SPEED: f32 = 45.6;
const STIFFNESS: f32 = REST_DENSITY * SOUND_SPEED * SOUND_SPEED / 7.0;
const GRAVITY: f32 = 9.81;

/// The acceleration, the rate of change of the density, the viscous term of the time step, and the neighbours.
type Rates = (Vec3, f32, Max<f32>, u32);

/// Of fluid or wall. Verlet's scheme keeps the velocity and the density of the step before.
#[derive(Aggregate)]
struct Parcel {
    #[position]
    x: Vec3,
    velocity: Vec3,
    density: f32,
    before: (Vec3, f32),
    from_fluid: Rates,
    from_wall: Rates,
}

/// With the sums of the fluid's volume, and of that times its pressure.
#[derive(Aggregate)]
struct Probe {
    #[position]
    x: Vec3,
    sums: (f32, f32),
}

#[helper]
fn pressure(density: f32) -> f32 {
    STIFFNESS * ((density * const { 1.0 / REST_DENSITY }).powi(7) - 1.0)
}

/// The mass of a particle, (h / 2)^3 of water, times the factor of the Wendland kernel.
const WEIGHT: f32 = REST_DENSITY / 8.0 * 21.0 / (16.0 * std::f32::consts::PI);

#[kernel(pair)]
fn interact<const BOTH_FLUID: bool>(r: Vec3, (a, b): (&Parcel, &Parcel), h: f32, per_h: f32) -> Rates {
    // The mass times the kernel's gradient is `slope * r`.
    let slope = (-5.0 * WEIGHT * per_h * per_h) * (1.0 - 0.5 * per_h * r.norm()).powi(3);
    let (approach, densities, product) =
        ((a.velocity - b.velocity).dot(r), a.density + b.density, a.density * b.density);
    // Three divisions for the price of one.
    let softened = r.norm_squared() + 0.01 * h * h;
    let inverse = (softened * densities * product).recip();
    let (per_softened, per_densities, per_product) =
        (inverse * densities * product, inverse * softened * product, inverse * softened * densities);
    let (mut repulsion, mut compression) = ((pressure(a.density) + pressure(b.density)) * per_product, approach);
    let viscous = h * approach * per_softened;
    if BOTH_FLUID {
        repulsion -= if approach < 0.0 { 0.02 * SOUND_SPEED * viscous * 2.0 * per_densities } else { 0.0 };
        compression +=
            0.1 * 2.0 * h * SOUND_SPEED * (a.density * a.density * per_product - 1.0) * r.norm_squared() * per_softened;
    }
    (r * (-repulsion * slope), compression * slope, Max(viscous.abs()), 1)
}

#[kernel(pair)]
fn sample(r: Vec3, (_, fluid): (&Probe, &Parcel), h: f32) -> (f32, f32) {
    let volume = WEIGHT / fluid.density * (1.0 - 0.5 * r.norm() / h).powi(4) * (2.0 * r.norm() / h + 1.0);
    (volume, volume * pressure(fluid.density))
}

#[kernel]
fn at_rest(parcel: &mut Parcel) {
    let depth = if parcel.x[0] > 1.99 { (0.55 - parcel.x[2]).max(0.0) } else { 0.0 };
    parcel.density = REST_DENSITY * (1.0 + REST_DENSITY * GRAVITY * depth / STIFFNESS).powf(1.0 / 7.0);
}

#[helper]
fn acceleration(parcel: &Parcel) -> Vec3 {
    parcel.from_fluid.0 + parcel.from_wall.0 - Vec3::new(0.0, 0.0, GRAVITY)
}

#[helper]
fn is_sound(x: Vec3, density: f32) -> bool {
    Aabb::new(Vec3::ZERO, Vec3::new(3.22, 1.0, 2.0)).contains(x) && density >= 700.0 && density <= 1300.0
}

#[kernel]
fn stays(parcel: &Parcel) -> bool {
    is_sound(parcel.x, parcel.density)
}

/// What limits the time step, and whether any fluid is lost.
#[kernel]
fn extremes(parcel: &Parcel) -> ([Max<f32>; 3], bool) {
    let viscous = Max(parcel.from_fluid.2.0.max(parcel.from_wall.2.0).max(0.0));
    ([Max(acceleration(parcel).norm()), Max(parcel.velocity.norm()), viscous], !is_sound(parcel.x, parcel.density))
}

#[kernel]
fn advance<const IS_FLUID: bool>(parcel: &mut Parcel, dt: f32, is_euler: bool) {
    let now = (parcel.velocity, parcel.density);
    let (start, span) = if is_euler { (now, dt) } else { (parcel.before, 2.0 * dt) };
    parcel.density = start.1 + span * (parcel.from_fluid.1 + parcel.from_wall.1);
    parcel.before = now;
    if IS_FLUID {
        parcel.x += (now.0 + acceleration(parcel) * (0.5 * dt)) * dt;
        parcel.velocity = start.0 + acceleration(parcel) * span;
    } else {
        parcel.density = parcel.density.max(REST_DENSITY);
    }
}

/// P1 and P3, and then the heights H2 and H4.
#[kernel]
fn read_probe(probe: &Probe, #[id] id: u64) -> ([f32; 2], [Max<f32>; 2]) {
    let (mut pressures, mut heights, (volume, weighted)) = ([0.0; 2], [Max(0.0); 2], probe.sums);
    if id < 2 && volume > 0.0 {
        pressures[id as usize] = weighted / volume;
    } else if id >= 2 && volume > 0.5 {
        heights[id as usize % 2] = Max(probe.x[2]);
    }
    (pressures, heights)
}

#[kernel]
fn cost(parcel: &Parcel) -> f32 {
    (20 + parcel.from_fluid.3 + parcel.from_wall.3) as f32
}

#[kernel]
fn digest(parcel: &Parcel, #[id] id: u64) -> Digest {
    Digest::of(id).with(parcel.x).with(parcel.velocity).with(parcel.density)
}

/// Keeps the three layers of the tank, outward from its faces, or those of the box, inward from its own.
#[kernel]
fn is_wall(parcel: &mut Parcel, low: Vec3, high: Vec3) -> bool {
    parcel.density = REST_DENSITY;
    !Aabb::new(low, high).contains(parcel.x)
}

fn build(context: &Context, dp: f64) -> Result<(Particles<Parcel>, Particles<Parcel>, Particles<Probe>)> {
    let (lattice, snap) =
        (Lattice::simple(dp), |corner: [f64; 3], by: f64| corner.map(|x| ((x / dp).round() + by) * dp));
    let single = |corner: [f64; 3]| corpuscle::Vec3::from(corner).cast();
    let domain = Domain::open(snap([0.0; 3], -4.0), snap(TANK, 4.0));
    let (mut fluid, mut wall, mut probes) =
        (Particles::new(context, domain)?, Particles::new(context, domain)?, Particles::new(context, domain)?);
    let (low, high, far) = ([0.66, 0.3, dp], [0.82, 0.7, 0.16], snap(TANK, -1.0));
    fluid.fill(lattice, Shape::cuboid([1.992, dp, dp], [far[0], far[1], 0.55]), at_rest())?;
    wall.fill(
        lattice,
        Shape::cuboid(snap([0.0; 3], -2.0), snap(TANK, 2.0)),
        is_wall(single(snap([0.0; 3], 0.5)), single(snap(TANK, -0.5))),
    )?;
    wall.fill(
        lattice,
        Shape::cuboid(snap(low, 0.0), snap(high, 0.0)),
        is_wall(single(snap([0.66, 0.3, -1.0], 2.5)), single(snap(high, -2.5))),
    )?;
    wall.for_each(at_rest())?;
    let faces = [0.021_f64, 0.101].map(|z| [snap(high, 2.0)[0], 0.5, z.max(2.0 * dp)]);
    let columns = (0..1200).map(|k| [[0.992, 2.638][k % 2], 0.5, (k / 2) as f64 * 0.002]);
    for (id, x) in (0..).zip(faces.into_iter().chain(columns)).filter(|_| context.rank() == 0) {
        probes.push_with_id(id, Probe { x: single(x), sums: (0.0, 0.0) })?;
    }
    Ok((fluid, wall, probes))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let ((mut fluid, mut wall, mut probes), h) = (build(context, arguments.dp)?, 2.0 * arguments.dp as f32);
    let mut frames = arguments.output.as_ref().map(|path| Writer::new(path).only((Parcel::VELOCITY, Parcel::DENSITY)));
    let near = || Neighbors::within(2.0 * f64::from(h)).skin(0.5 * arguments.dp);
    let (mut in_fluid, mut at_wall, mut of_wall, mut at_probes) = (near(), near(), near(), near().unlisted());
    let (poured, mut table) = (fluid.count()?, String::from("t_s,P1_Pa,P3_Pa,H2_m,H4_m\n"));
    let (mut time, mut step, mut rows, mut worst, mut start) = (0.0, 0, 0, 1.0, Instant::now());
    fluid.remove_escaping();
    loop {
        if time >= f64::from(rows) * 0.01 {
            probes.sum_pairs_with(&mut fluid, &mut at_probes, sample(h), Probe::SUMS)?;
            let ([p1, p3], [Max(h2), Max(h4)]) = probes.reduce(read_probe())?;
            writeln!(table, "{:.2},{p1},{p3},{h2},{h4}", f64::from(rows) * 0.01).expect("a string takes any text");
            report.write_file(&arguments.probes, &table)?;
            frames.iter_mut().try_for_each(|frames| frames.write_frame(time, &mut fluid))?;
            rows += 1;
        }
        if arguments.steps.map_or(time >= arguments.end, |steps| step == steps) {
            break;
        }
        fluid.sum_pairs(&mut in_fluid, interact::<true>(h, h.recip()), Parcel::FROM_FLUID)?;
        fluid.sum_pairs_with(&mut wall, &mut at_wall, interact::<false>(h, h.recip()), Parcel::FROM_WALL)?;
        wall.sum_pairs_with(&mut fluid, &mut of_wall, interact::<false>(h, h.recip()), Parcel::FROM_FLUID)?;
        if arguments.balance == "on" && step % 20 == 0 {
            let found = Balancer::new().weigh(&mut fluid, cost()).weigh(&mut wall, cost()).balance(1.05)?;
            worst = if step == 0 { 1.0 } else { found.max(worst) };
        }
        let ([Max(acceleration), Max(speed), Max(viscous)], has_lost) = fluid.reduce(extremes())?;
        let dt =
            0.2 * (h / acceleration.max(GRAVITY)).sqrt().min(h / (SOUND_SPEED.max(10.0 * speed) + viscous.max(0.0)));
        if has_lost {
            fluid.retain(stays())?;
        }
        fluid.for_each(advance::<true>(dt, step % 40 == 0))?;
        wall.for_each(advance::<false>(dt, step % 40 == 0))?;
        (time, step) = (time + f64::from(dt), step + 1);
        if step == 1 {
            // The first step has compiled the kernels.
            start = context.barrier().map(|()| Instant::now())?;
        }
        report.progress((1e3 * time) as u64, (1e3 * arguments.end) as u64);
    }
    let (left, seconds) = (fluid.count()?, context.barrier().map(|()| start.elapsed().as_secs_f64())?);
    report.summary(&serde_json::json!({
        "fluid": left, "wall": wall.count()?, "lost": poured - left, "steps": step, "list_builds": in_fluid.builds(),
        "ms_per_step": 1e3 * seconds / (step.max(2) - 1) as f64,
        "imbalance": Balancer::new().weigh(&mut fluid, cost()).weigh(&mut wall, cost()).imbalance()?, "worst_imbalance": worst,
        "state_hash": format!("{}{}", fluid.reduce(digest())?, wall.reduce(digest())?),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
