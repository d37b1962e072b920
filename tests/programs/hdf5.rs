//! H5MD and VTKHDF, as h5py, MDAnalysis and VTK read them.

use crate::common::{
    Named, Outcome, PROGRAM, Shared, Suite, assert_error, can_run, given_folder, is_installed, job_in, on_root,
};
use crate::data_files::Atom;
use crate::workspace::{Workspace, wait_until};
use crate::xyz_files::entries;
use crate::{named, whole_files};
use corpuscle::{
    Aggregate, Backend, Background, Config, Context, Domain, ErrorKind, Grid, Mesh, Particles, Point, Reader, Result,
    SparseGrid, Vec3, Writer, inspect, kernel,
};
use std::fs;
use std::process::Command;

#[kernel]
fn set_charge(atom: &mut Atom, charge: f64) {
    atom.charge = charge;
}

#[kernel]
fn locate(atom: &mut Atom, #[index] point: Point<3>) {
    atom.x = point.position;
}

#[kernel]
fn locate_in_plane(atom: &mut Atom, #[index] point: Point<2>) {
    atom.x = Vec3::new(point.position[0], point.position[1], 0.0);
}

/// hdf5.py has the same values. Each array takes several pages.
fn writes_hdf5(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 3], [8.0, 4.0, 2.0]).with_periodic([true, true, false]);
    let mut atoms = Particles::new(context, domain)?;
    let mut empty = Particles::new(context, domain)?;
    for id in (1..=20_000).rev().filter(|id| id / 3 % context.ranks() == context.rank()) {
        let x = Vec3::new((id % 64) as f64 / 4.0, (id % 7) as f64 / 2.0, (id % 5) as f64 / 4.0);
        let v = Vec3::new(id as f64, 0.0, 0.0);
        atoms.push_with_id(id as u64, Atom { x, v, mass: 2.0, kind: 1 + id as u8 % 2, charge: 0.0 })?;
    }
    atoms.set_species(["Ar", "氪"]);
    let mut grid = Grid::new(context, Mesh::new(domain, [40, 30, 20]))?;
    let mut plane = Grid::new(context, Mesh::new(Domain::periodic([1.0; 2], [2.0; 2]), [9, 5]))?;
    let mut sparse = SparseGrid::new(context, Mesh::new(domain, [10, 4, 3]), Atom::zero())?;
    grid.for_each(locate())?;
    plane.for_each(locate_in_plane())?;
    sparse.fill([7..9, 1..2, 2..3], locate())?;

    // The second run goes back before the last two frames of the first.
    for times in [&[0.0, 1.0, 2.0, 3.0][..], &[1.5]] {
        let names = ["a.h5md", "a.vtkhdf", "grid.vtkhdf", "plane.vtkhdf", "sparse.vtkhdf"];
        let mut writers = names.map(|name| Writer::new(given_folder().join(name)).resuming());
        Background::scope(context, |background| {
            for &time in times {
                atoms.for_each(set_charge(time))?;
                grid.for_each(set_charge(time))?;
                plane.for_each(set_charge(time))?;
                sparse.for_each(set_charge(time))?;
                background.write_frame(&mut writers[0], time, &mut atoms)?;
                background.write_frame(&mut writers[1], time, if time > 0.0 { &mut atoms } else { &mut empty })?;
                background.write_frame(&mut writers[2], time, &mut grid)?;
                writers[3].write_frame(time, &mut plane)?;
                writers[4].write_frame(time, &mut sparse)?;
            }
            Ok(())
        })?;
    }
    let mut again = Reader::new(given_folder().join("a.h5md")).frame(2).read(context)?;
    atoms.migrate()?;
    assert!(
        entries(&mut again)? == entries(&mut atoms)? && again.domain() == domain && again.species() == atoms.species()
    );
    Ok(())
}

fn other_tools_read_and_write_them(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    job_in(folder.path(), "writes_hdf5", backend, ranks).succeeds();
    let checked = Outcome::of(Command::new("python3").args(["-c", include_str!("hdf5.py")]).current_dir(&folder));
    assert!(!checked.stderr.contains("ERR"), "{}", checked.stderr);
    checked.succeeds();

    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let reader = |name| Reader::<Atom>::new(folder.path().join(name));
    for (frame, x, v) in [(0, [0.75, 0.875, 1.0], [0.0; 3]), (1, [1.875, 2.0, 2.125], [1.0, 2.0, 3.0])] {
        let found = entries(&mut reader("theirs.h5md").frame(frame).read(&context).unwrap()).unwrap();
        let atom = Atom { x: x.into(), v: v.into(), mass: 3.0, ..Atom::zero() };
        assert_eq!((found.len(), found[0].id, found[0].particle), (2, 4, atom));
    }
    assert_error(reader("hollow.h5md").read(&context), ErrorKind::Input, "the file does not have them");
}

fn what_does_not_fit_leaves_the_series(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    let path = folder.path.join("a.h5md");
    let mut atoms = whole_files::atoms(context, 2)?;
    if !cfg!(feature = "hdf5") {
        assert_error(Writer::new(&path).write(&mut atoms), ErrorKind::Input, "`--features hdf5`");
        return Ok(());
    }
    let mut series = Writer::new(&path);
    series.write_frame(0.0, &mut atoms)?;
    assert_error(series.write_frame(1.0, &mut whole_files::atoms(context, 3)?), ErrorKind::Input, "a changing number");
    series.write_frame(2.0, &mut atoms)?;
    let resumed = Writer::new(&path).resuming();
    assert_error(resumed.only(Atom::V).write_frame(0.0, &mut atoms), ErrorKind::Input, "other properties");
    assert_error(Writer::new(&path).column("a/b", Atom::V).write(&mut atoms), ErrorKind::Input, "cannot hold the name");
    assert_eq!(inspect(context, &path, None, None)?[0].frames, [2 * context.ranks() as u64; 2]);

    let [cut, text] = ["cut.h5md", "text.h5md"].map(|name| folder.path.join(name));
    on_root(context, || fs::write(&cut, &fs::read(&path)?[..3000]).and(fs::write(&text, "1\n\nAr 0 0 0\n")))?;
    assert_error(Reader::<Atom>::new(cut).read(context), ErrorKind::Input, "truncated");
    assert_error(Reader::<Atom>::new(text).read(context), ErrorKind::Input, "looks like extended XYZ");
    context.barrier()
}

fn a_job_that_dies_amid_a_frame_leaves_the_frames_before() {
    let space = Workspace::with_stand_in();
    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let frames = || inspect(&context, space.path("a.h5md"), None, None).unwrap().remove(0).frames;
    let run = "--cells 3 --every 1 --trajectory a.h5md";
    // Each frame takes two calls of fsync, and the first comes when its bytes have been written.
    let stalled = space.start(run, &[("FAULT", "stall"), ("FILES", "a.h5md"), ("SPARED", "4"), ("LOG", "log")]);
    wait_until(|| fs::read_to_string(space.path("log")).is_ok_and(|log| log.contains("stall")));
    drop(stalled);
    assert_eq!(frames(), [108; 2]);
    space.md_with(1, run, &[("FAULT", "fsync"), ("FILES", "a.h5md"), ("SPARED", "6")]).fails_with("quota");
    assert_eq!(frames(), [108; 3]);
}

fn a_restart_mends_a_frame_that_was_half_recorded() {
    let space = Workspace::with_stand_in();
    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let run = "--cells 3 --steps 2 --every 1 --trajectory a.h5md";
    space.md_with(1, run, &[("FILES", "a.h5md"), ("LOG", "log")]).succeeds();
    let log = fs::read_to_string(space.path("log")).unwrap();
    let writes = log.lines().filter(|line| line.contains(" write ")).count();
    let frame = |number| entries(&mut Reader::new(space.path("a.h5md")).frame(number).read(&context).unwrap()).unwrap();
    let first_frames = [frame(0), frame(1)];
    space.md(1, "--cells 3 --steps 9 --checkpoint saved").succeeds();
    // The last two writes are of the superblock, and those before of the chunks' indices and the datasets' lengths.
    for (unwritten, kept) in [(2, 3), (5, 2), (14, 2)] {
        let spared = (writes - unwritten).to_string();
        assert_ne!(space.md_with(1, run, &[("FAULT", "tear"), ("FILES", "a.h5md"), ("SPARED", &spared)]).code, Some(0));
        space.md(1, "--restart saved --steps 0 --trajectory a.h5md").succeeds();
        assert_eq!(inspect(&context, space.path("a.h5md"), None, None).unwrap()[0].frames.len(), kept + 1);
        assert!([frame(0), frame(1)] == first_frames && frame(kept - 1) != frame(kept));
    }
}

pub fn add(suite: &mut Suite) {
    let probe =
        "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, ['h5py', 'MDAnalysis', 'vtkmodules'])))";
    let has_readers = cfg!(feature = "hdf5")
        && std::env::var_os(PROGRAM).is_none()
        && Command::new("python3").args(["-c", probe]).status().is_ok_and(|status| status.success());
    suite.programs(named![writes_hdf5]);
    suite.collective(true, named![what_does_not_fit_leaves_the_series]);
    for (backend, ranks) in [(Backend::Cpu, 1), (Backend::Mirror, 3)] {
        let name = format!("hdf5::other_tools_read_and_write_them::{backend}::{ranks}_ranks");
        suite.test(name, has_readers && can_run(backend, ranks), move || {
            other_tools_read_and_write_them(backend, ranks)
        });
    }
    let kills: Named<fn()> =
        named![a_job_that_dies_amid_a_frame_leaves_the_frames_before, a_restart_mends_a_frame_that_was_half_recorded];
    for &(name, test) in kills {
        suite.test(format!("hdf5::{name}"), cfg!(feature = "hdf5") && is_installed("cc"), test);
    }
}
