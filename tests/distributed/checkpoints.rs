//! Checkpoints of every kind of container: whole, damaged, and from the first release.

use crate::common::{Case, Shared, Suite, announce_fault, assert_error, can_run, given_folder, job_in, on_root};
use crate::grids::indices;
use crate::named;
use crate::sparse::{BACKGROUND, Spot, all_points, listed};
use corpuscle::{
    Aggregate, All, Backend, BoundedList, Checkpoint, CheckpointWriter, Context, Domain, ErrorKind, Grid, HostOnly,
    List,
};
use corpuscle::{Merge, Mesh, Particles, Result, SparseGrid, Stencil, Vec2, Vector, kernel};
use std::fs;
use std::path::Path;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
enum Phase {
    Solid = 3,
    Gas,
}

#[derive(Aggregate, Clone, Debug, PartialEq)]
struct Grain {
    #[position]
    x: Vec2<f32>,
    phase: Phase,
    flags: (bool, u16),
    history: List<i64>,
    name: HostOnly<String>,
}

#[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
struct State {
    step: u64,
    limit: f64,
    note: Option<String>,
}

const IDS: [u64; 3] = [1, 77, (1 << 31) - 2];

fn grain(id: u64) -> Grain {
    let x = Vec2::new(0.1 * (1 + id % 9) as f32, -2.0);
    let phase = if id == 1 { Phase::Solid } else { Phase::Gas };
    Grain {
        x,
        phase,
        flags: (id > 1, id as u16),
        history: (0..id as i64 % 4).collect(),
        name: HostOnly::new(format!("grain {id}")),
    }
}

fn spot([i, j]: [i64; 2]) -> Spot {
    Spot { level: 5 * i + 50 * j + 1, weight: 1.0 / (1 + i + j) as f64 }
}

fn state() -> State {
    State { step: u64::MAX, limit: f64::INFINITY, note: Some("α".into()) }
}

fn domain() -> Domain<2> {
    Domain::tilted([0.0, -3.0], [[1.0, 0.0], [0.1, 7.0]]).with_periodic([true, false])
}

fn mesh() -> Mesh<2> {
    Mesh::new(Domain::open([0.0; 2], [1.0, 2.0]), [19, 3]).halo(2).zero_flux([true, false])
}

const SPOTS: [[i64; 2]; 3] = [[0, 0], [9, 2], [18, 1]];

fn save(context: &Context, folder: &Path) -> Result<()> {
    let mut grains = Particles::new(context, domain())?;
    IDS.into_iter()
        .filter(|_| context.rank() + 1 == context.ranks())
        .try_for_each(|id| grains.push_with_id(id, grain(id)))?;
    grains.set_species(["sand"]);
    grains.migrate()?;
    let own = (0..7_u8).filter(|&k| usize::from(k) * context.ranks() / 7 == context.rank());
    let mut numbers = Vector::from_slice(context, &own.map(|k| [k, 2 * k]).collect::<Vec<_>>())?;
    let mut grid = Grid::new(context, mesh())?;
    let mut sparse = SparseGrid::new(context, mesh(), BACKGROUND)?;
    grid.upload(All, &indices(grid.local_ranges()).into_iter().map(spot).collect::<Vec<_>>())?;
    grid.set_boundary_value(1, BACKGROUND)?;
    sparse.insert(
        Merge::Replace,
        0..3,
        listed(&*Vector::from_slice(context, &SPOTS.map(|index| (index, spot(index))))?.to_kernel(All)?),
    )?;
    let checkpoint =
        CheckpointWriter::new(context, folder)?.add("grains", &mut grains)?.add("numbers", &mut numbers)?;
    checkpoint.add("grid", &mut grid)?.add("sparse", &mut sparse)?.add_state("state", &state())?.commit()
}

#[kernel]
fn backgrounds_above(_: &Spot, #[near] old: Stencil<Spot, 2>) -> u64 {
    (old.get([0, 1]).level == BACKGROUND.level) as u64
}

fn load(context: &Context, folder: &Path) -> Result<()> {
    let checkpoint = Checkpoint::open(context, folder)?;
    let mut grains: Particles<Grain> = checkpoint.load("grains")?;
    assert!(grains.count()? == 3 && grains.domain() == domain() && grains.species() == ["sand"]);
    grains.entries()?.for_each(|entry| assert_eq!((entry.particle, entry.image), (grain(entry.id), [0, 0])));
    assert!(grains.push(grain(1))? > IDS[2]);
    let numbers = context.gather_vector(0, &checkpoint.load::<Vector<[u8; 2]>>("numbers")?)?;
    assert!(context.rank() > 0 || numbers.iter()?.eq((0..7).map(|k| [k, 2 * k])));
    let (mut grid, mut sparse): (Grid<Spot, 2>, SparseGrid<Spot, 2>) =
        (checkpoint.load("grid")?, checkpoint.load("sparse")?);
    assert!(
        *grid.mesh() == mesh() && grid.to_vec(All)?.into_iter().eq(indices(grid.local_ranges()).into_iter().map(spot))
    );
    assert_eq!(all_points(context, &mut sparse)?, SPOTS.map(|index| (index, spot(index))).into());
    assert_eq!((grid.stencil(All, backgrounds_above())?, sparse.stencil(All, backgrounds_above())?), (19, 3));
    assert_eq!(checkpoint.state::<State>("state")?, state());
    Ok(())
}

/// Four ranks wrote it, some of them without particles. It must never change.
fn the_first_format_loads(context: &Context) -> Result<()> {
    load(context, "tests/data/checkpoint-v1".as_ref())
}

fn damage_is_named_and_the_previous_checkpoint_loads(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    (0..3).try_for_each(|_| save(context, &folder.path))?;
    load(context, &folder.path)?;
    assert_eq!(folder.path.read_dir()?.count(), 2);
    for name in ["manifest".into(), format!("part-{:06}", context.ranks() - 1)] {
        let path = folder.path.join("checkpoint-000003").join(&name);
        let stride = if context.ranks() == 1 { 1 } else { 397 };
        let whole = fs::read(&path)?;
        let flipped =
            |place: usize| Some([&whole[..place], &[whole[place] ^ 1 << (place % 8)], &whole[place + 1..]].concat());
        let damaged = (0..whole.len()).step_by(stride).flat_map(|place| [Some(whole[..place].into()), flipped(place)]);
        for bytes in damaged.chain([None, Some([&whole[..], b"\n"].concat())]) {
            on_root(context, || {
                fs::remove_file(&path)
                    .or(Ok(()))
                    .and_then(|()| bytes.iter().try_for_each(|bytes| fs::write(&path, bytes)))
            })?;
            let message = Checkpoint::open(context, &folder.path)
                .and_then(|checkpoint| checkpoint.verify())
                .unwrap_err()
                .to_string();
            assert!(
                message.contains(&format!("000003/{name}: ")) && message.contains("checkpoint-000002"),
                "{message}"
            );
        }
        on_root(context, || fs::write(&path, flipped(whole.len() / 2).unwrap()))?;
        assert_error(load(context, &folder.path), ErrorKind::Input, "checksum");
        on_root(context, || fs::write(&path, "version https://git-lfs.github.com/spec/v1\n"))?;
        assert_error(load(context, &folder.path), ErrorKind::Input, "Git LFS pointer");
        on_root(context, || fs::write(&path, &whole))?;
    }
    load(context, &folder.path.join("checkpoint-000002")).and(context.barrier())
}

fn another_struct_is_refused(context: &Context) -> Result<()> {
    #[derive(Aggregate)]
    struct Swapped {
        weight: f64,
        level: i64,
    }
    #[derive(Aggregate)]
    struct Single {
        level: i64,
        weight: f32,
    }
    #[derive(Aggregate)]
    struct Short {
        level: i64,
    }
    let checkpoint = Checkpoint::open(context, "tests/data/checkpoint-v1")?;
    let mut swapped: Grid<Swapped, 2> = checkpoint.load("grid")?;
    assert!(
        swapped
            .to_vec(Swapped::LEVEL)?
            .into_iter()
            .eq(indices(swapped.local_ranges()).into_iter().map(|index| spot(index).level))
    );
    assert_error(
        checkpoint.load::<Grid<Single, 2>>("grid"),
        ErrorKind::Input,
        "`grid`: its property `weight` is `f64`, not `f32`",
    );
    assert_error(checkpoint.load::<Grid<Short, 2>>("grid"), ErrorKind::Input, "the struct lacks its property `weight`");
    assert_error(
        checkpoint.load::<Vector<BoundedList<u8, 2>>>("numbers"),
        ErrorKind::Input,
        "it has no property `len`",
    );
    assert_error(checkpoint.load::<Vector<Spot>>("grid"), ErrorKind::Input, "its kind is `grid`, not `vector`");
    assert_error(checkpoint.load::<Vector<u8>>("none"), ErrorKind::Input, "no item `none` among `grains`");
    assert_error(checkpoint.state::<Vec<f64>>("state"), ErrorKind::Input, "it is not a `alloc::vec::Vec<f64>`");
    assert_error(Checkpoint::open(context, "tests/data"), ErrorKind::Input, "no complete checkpoint");
    Ok(())
}

fn ids_stay_distinct_past_31_bits(context: &Context) -> Result<()> {
    let (folder, mut grains): (_, Particles<Grain>) =
        (Shared::new(context)?, Checkpoint::open(context, "tests/data/checkpoint-v1")?.load("grains")?);
    let mut ids = vec![grains.push(grain(1))?, grains.push(grain(1))?];
    CheckpointWriter::new(context, &folder.path)?.add("grains", &mut grains)?.commit()?;
    ids.push(Checkpoint::open(context, &folder.path)?.load::<Particles<Grain>>("grains")?.push(grain(1))?);
    let all: std::collections::HashSet<_> =
        context.broadcast(0, &context.gather(0, &ids)?.concat())?.into_iter().collect();
    assert!(all.len() == 3 * context.ranks() && all.iter().all(|&id| id > IDS[2]));
    Ok(())
}

fn large_containers_take_several_blocks(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    let values = (0..3 << 20).map(|k| k as f64).collect::<Vec<_>>();
    let mut grid = Grid::<f64, 2>::new(context, Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [3 << 10, 1 << 10]))?;
    grid.upload(All, &values)?;
    let unfinished = CheckpointWriter::new(context, &folder.path)?;
    assert_error(CheckpointWriter::new(context, &folder.path), ErrorKind::Io, "another checkpoint is being written");
    unfinished.add("grid", &mut grid)?.add("vector", &mut Vector::from_slice(context, &values)?)?.commit()?;
    let checkpoint = Checkpoint::open(context, &folder.path)?;
    assert!(
        checkpoint.load::<Grid<f64, 2>>("grid")?.to_vec(All)? == values
            && checkpoint.load::<Vector<f64>>("vector")?.to_vec()? == values
    );
    Ok(())
}

fn save_step(context: &Context, folder: &Path, step: u64) -> Result<()> {
    let mut steps = Vector::from_slice(context, &[step])?;
    CheckpointWriter::new(context, folder)?.add_state("step", &step)?.add("steps", &mut steps)?.commit()
}

fn names_in(folder: &Path) -> Result<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        names.push(entry?.file_name().into_string().unwrap());
    }
    names.sort();
    Ok(names.join(" "))
}

/// Moving a folder makes this process a stranger to it, as a new run is.
fn a_program_deletes_only_checkpoints_that_it_wrote_or_loaded(context: &Context) -> Result<()> {
    let shared = Shared::new(context)?;
    let [first, second, third] = ["first", "second", "third"].map(|name| shared.path.join(name));
    for step in 1..=3 {
        save_step(context, &first, step)?;
    }
    on_root(context, || fs::rename(&first, &second))?;
    assert_eq!(Checkpoint::open(context, &second)?.state::<u64>("step")?, 3);
    save_step(context, &second, 4)?;
    assert_eq!(names_in(&second)?, "checkpoint-000003 checkpoint-000004");

    on_root(context, || fs::rename(&second, &third))?;
    Checkpoint::open(context, &third)?.verify()?;
    save_step(context, &third, 5)?;
    assert_eq!(names_in(&third)?, "checkpoint-000005 set-aside-000003 set-aside-000004");
    assert_eq!(Checkpoint::open(context, third.join("set-aside-000004"))?.state::<u64>("step")?, 4);
    context.barrier()
}

fn a_damaged_checkpoint_does_not_displace_a_good_one(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    for step in 1..=2 {
        save_step(context, &folder.path, step)?;
    }
    on_root(context, || {
        let path = folder.path.join(format!("checkpoint-000002/part-{:06}", context.ranks() - 1));
        let mut bytes = fs::read(&path)?;
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes)
    })?;
    let damaged = Checkpoint::open(context, &folder.path)?;
    assert_error(damaged.load::<Vector<u64>>("steps"), ErrorKind::Input, "checksum");
    assert_eq!(damaged.state::<u64>("step")?, 2);
    save_step(context, &folder.path, 3)?;
    assert_eq!(names_in(&folder.path)?, "checkpoint-000001 checkpoint-000003 set-aside-000002");
    context.barrier()
}

fn ranks_that_differ_write_no_checkpoint(context: &Context) -> Result<()> {
    if context.ranks() == 1 {
        return Ok(());
    }
    let folder = Shared::new(context)?;
    let own_name = context.rank().to_string();
    assert_error(CheckpointWriter::new(context, folder.path.join(&own_name)), ErrorKind::Io, "the same path");
    let writer = || CheckpointWriter::new(context, &folder.path);
    assert_error(writer()?.add_state(&own_name, &0), ErrorKind::Communication, "`1`");
    let mixed = match context.rank() {
        0 => writer()?.add("numbers", &mut Vector::<u64>::new(context)),
        _ => writer()?.add("numbers", &mut Vector::<f64>::new(context)),
    };
    assert_error(mixed, ErrorKind::Communication, "f64");
    writer()?.add_state("0", &0)?.add_state("1", &1)?.commit()?;
    let checkpoint = Checkpoint::open(context, &folder.path)?;
    assert_error(checkpoint.state::<u64>(&context.rank().min(1).to_string()), ErrorKind::Communication, "`1`");
    context.barrier()
}

fn saves(context: &Context) -> Result<()> {
    save(context, &given_folder())
}

fn loads(context: &Context) -> Result<()> {
    load(context, &given_folder())
}

/// Rank 1 meets the limit on the size of a file, as it would a full disk.
fn saves_without_room(context: &Context) -> Result<()> {
    if context.rank() == 1 {
        // SAFETY: both calls only change settings of this process.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 10, rlim_max: 10 });
        }
        announce_fault();
    }
    saves(context)
}

fn a_checkpoint_loads_on_other_ranks_and_outlives_a_failed_write(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let job = |program, backend, ranks| job_in(folder.path(), program, backend, ranks);
    job("saves", backend, 4).succeeds();
    job("saves_without_room", backend, 3).fails_promptly_with("part-000001: File too large");
    for (backend, ranks) in [(Backend::Cpu, 1), (backend, 3), (Backend::Cpu, 5)] {
        job("loads", backend, ranks).succeeds();
    }
}

pub fn add(suite: &mut Suite) {
    let cases: &[(&str, Case)] = named![
        the_first_format_loads,
        damage_is_named_and_the_previous_checkpoint_loads,
        another_struct_is_refused,
        ids_stay_distinct_past_31_bits,
        a_program_deletes_only_checkpoints_that_it_wrote_or_loaded,
        a_damaged_checkpoint_does_not_displace_a_good_one,
        ranks_that_differ_write_no_checkpoint
    ];
    suite.collective(true, cases);
    suite.local(named![large_containers_take_several_blocks]);
    suite.programs(named![saves, loads, saves_without_room]);
    for backend in [Backend::Mirror, Backend::Cuda] {
        suite.test(
            format!("a_checkpoint_loads_on_other_ranks_and_outlives_a_failed_write::{backend}"),
            can_run(backend, 5),
            move || a_checkpoint_loads_on_other_ranks_and_outlives_a_failed_write(backend),
        );
    }
}
