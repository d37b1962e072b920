//! An output is one job's and whole, or the job fails and the old file stays.

use crate::common::{Shared, Suite, assert_error, can_run, is_installed, on_root};
use crate::data_files::Atom;
use crate::named;
use crate::workspace::{Workspace, wait_until};
use corpuscle::{Aggregate, Backend, Context, Domain, ErrorKind, Particles, Reader, Result, Writer};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// The points in all the pieces that an index lists.
pub fn points_in(index: &Path) -> usize {
    let xml = fs::read_to_string(index).unwrap();
    let points_of = |entry: &str| {
        let piece = fs::read(index.with_file_name(entry.split('"').next().unwrap())).unwrap();
        let piece = String::from_utf8_lossy(&piece);
        assert!(piece.ends_with("</VTKFile>\n"));
        piece.split_once("NumberOfPoints=\"").unwrap().1.split('"').next().unwrap().parse::<usize>().unwrap()
    };
    xml.split("Source=\"").skip(1).map(points_of).sum()
}

fn a_late_quota_is_an_error_in_every_format(ranks: usize) {
    let space = Workspace::with_stand_in();
    let piece = format!("_{}.vtp", ranks - 1);
    let outputs = [
        ("--output a.pvtp", &*piece),
        ("--trajectory a.pvd", &piece),
        ("--output a.data", ".data"),
        ("--output a.pvtp", ".pvtp"),
        ("--trajectory a.pvd", ".pvd"),
        ("--output a.xyz", ".xyz"),
        ("--trajectory a.xyz", ".xyz"),
    ];
    // Only pieces are written by other ranks than the first.
    for (flag, files) in &outputs[..if ranks == 1 { outputs.len() } else { 3 }] {
        space.md(1, &format!("--cells 3 --steps 0 {flag}")).succeeds();
        let before = space.contents();
        for fault in ["close", "fsync"] {
            let outcome =
                space.md_with(ranks, &format!("--cells 4 --steps 0 {flag}"), &[("FAULT", fault), ("FILES", files)]);
            outcome.fails_with("quota");
            assert!(space.contents() == before, "{flag} {files} {fault}: {}", space.listing("."));
        }
    }
}

fn a_frame_that_fails_is_taken_out() {
    let space = Workspace::with_stand_in();
    for (name, spared) in [("a.xyz", "2"), ("a.pvd", "3")] {
        space.md(1, &format!("--cells 3 --steps 1 --trajectory {name}")).succeeds();
        let two_frames = fs::read(space.path(name)).unwrap();
        let fault = [("FAULT", "fsync"), ("FILES", name), ("SPARED", spared)];
        space.md_with(1, &format!("--cells 3 --steps 5 --every 1 --trajectory {name}"), &fault).fails_with("quota");
        assert!(fs::read(space.path(name)).unwrap() == two_frames, "{name}");
    }
}

fn an_index_never_lists_pieces_of_two_states() {
    let space = Workspace::with_stand_in();
    space.md(2, "--cells 3 --steps 0 --output a.pvtp").succeeds();
    let fault = [("FAULT", "rename"), ("FILES", "a_1.vtp")];
    space.md_with(2, "--cells 4 --steps 0 --output a.pvtp", &fault).fails_with("quota");
    assert_eq!(points_in(&space.path("a.pvtp")), 256);

    // A job on another node seems to be at work, so the plain names are left to it.
    let rival = space.path("a.pvtp.00000001-1-1-0123456789abcdef.partial");
    fs::create_dir(&rival).unwrap();
    let plain = fs::read(space.path("a_0.vtp")).unwrap();
    space.md(2, "--cells 5 --steps 0 --output a.pvtp").succeeds();
    assert!(points_in(&space.path("a.pvtp")) == 500 && fs::read(space.path("a_0.vtp")).unwrap() == plain);

    fs::remove_dir(rival).unwrap();
    space.md(2, "--cells 3 --steps 0 --output a.pvtp").succeeds();
    assert_eq!(space.listing("."), "a.pvtp a_0.vtp a_1.vtp");
}

fn a_second_job_on_a_series_is_refused() {
    let refuses = |name: &str| {
        let space = Workspace::new();
        let mut first = space.start(&format!("--cells 3 --every 200 --trajectory {name}"), &[]);
        wait_until(|| space.path(name).exists());
        let second = format!("--cells 4 --steps 0 --trajectory {name}");
        space.md(1, &second).fails_with("another job is writing this series");
        assert!(first.0.try_wait().unwrap().is_none());
        drop(first);
        space.md(1, &second).succeeds();
        assert!(!space.listing(".").contains(".partial"));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| refuses("a.xyz"));
        refuses("a.pvd");
    });
}

fn without_locks_the_job_that_loses_a_series_fails() {
    let space = Workspace::with_stand_in();
    let mut first = space.start("--cells 3 --every 5 --trajectory a.xyz", &[("LOCKS", "missing")]);
    wait_until(|| space.path("a.xyz").exists());
    space.md_with(1, "--cells 4 --steps 2 --every 1 --trajectory a.xyz", &[("LOCKS", "missing")]).succeeds();
    wait_until(|| first.0.try_wait().unwrap().is_some_and(|status| !status.success()));
    assert_eq!(fs::read_to_string(space.path("a.xyz")).unwrap().lines().count(), 3 * 258);
}

fn a_frame_that_another_job_may_yet_publish_gets_another_name() {
    let space = Workspace::new();
    fs::create_dir_all(space.path("a_frames/000001.pvtp.00000001-1-1-0123456789abcdef.partial")).unwrap();
    space.md(1, "--cells 3 --steps 2 --every 1 --trajectory a.pvd").succeeds();
    let xml = fs::read_to_string(space.path("a.pvd")).unwrap();
    let frames: Vec<_> = xml.split("file=\"").skip(1).map(|entry| entry.split('"').next().unwrap()).collect();
    assert!(frames.iter().all(|frame| points_in(&space.path(frame)) == 108));
    assert!(frames[1] != "a_frames/000001.pvtp" && frames[2] == "a_frames/000002.pvtp", "{frames:?}");
}

fn links_permissions_and_other_files_stay() {
    let space = Workspace::new();
    fs::create_dir(space.path("far")).unwrap();
    symlink("far/b.xyz", space.path("a.xyz")).unwrap();
    fs::write(space.path("far/b.xyz.partial"), "mine").unwrap();
    space.md(1, "--cells 3 --output a.xyz --trajectory far/../far/b.xyz").fails_with("would overwrite");
    space.md(1, "--cells 3 --steps 0 --output a.xyz").succeeds();
    fs::set_permissions(space.path("a.xyz"), fs::Permissions::from_mode(0o600)).unwrap();
    space.md(1, "--input a.xyz --steps 1 --output a.xyz").succeeds();
    assert!(space.path("a.xyz").is_symlink());
    assert_eq!(space.path("a.xyz").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(space.listing("far"), "b.xyz b.xyz.partial");
}

pub fn atoms(context: &Context, count: usize) -> Result<Particles<Atom>> {
    let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [1.0; 3]))?;
    for _ in 0..count {
        atoms.push(Atom { mass: 1.0, kind: 1, ..Atom::zero() })?;
    }
    Ok(atoms)
}

fn two_jobs_on_one_output_never_mix() {
    let folder = tempfile::tempdir().unwrap();
    let write_often = |count: usize| -> Result<()> {
        let context = corpuscle::Config::new().backend(Backend::Cpu).threads(1).local()?;
        let mut atoms = atoms(&context, count)?;
        for _ in 0..20 {
            Writer::new(folder.path().join("a.pvtp")).write(&mut atoms)?;
            Writer::new(folder.path().join("a.data")).write(&mut atoms)?;
            let found = Reader::<Atom>::new(folder.path().join("a.data")).read(&context)?.len();
            assert!(found == 100 || found == 300);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| write_often(100).unwrap());
        write_often(300).unwrap();
    });
    assert!([100, 300].contains(&points_in(&folder.path().join("a.pvtp"))));
}

fn a_series_loses_no_frame_that_it_should_keep(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    let mut atoms = atoms(context, 1)?;
    let writer = |name: &str| Writer::new(folder.path.join(name));
    let text = |name: &str| fs::read_to_string(folder.path.join(name));

    let mut first = writer("a.xyz");
    first.write_frame(1.0, &mut atoms)?;
    let one_frame = text("a.xyz")?;
    for bad in [writer("a.xyz"), writer("a.xyz").resuming()] {
        assert_error(bad.column("a:b", Atom::V).write_frame(0.0, &mut atoms), ErrorKind::Input, "':'");
        assert_eq!(text("a.xyz")?, one_frame);
    }
    writer("a.xyz").resuming().write_frame(2.0, &mut atoms)?;
    assert_error(first.write_frame(3.0, &mut atoms), ErrorKind::Io, "has changed this series");

    on_root(context, || fs::write(folder.path.join("b.xyz"), b"\x1f\x8b\0\0"))?;
    assert_error(writer("b.xyz").resuming().write_frame(0.0, &mut atoms), ErrorKind::Input, "cannot be continued");

    let mut series = writer("a.pvd");
    for time in [5.0, 1.0] {
        series.write_frame(time, &mut atoms)?;
    }
    writer("a.pvd").resuming().write_frame(2.0, &mut atoms)?;
    assert!(text("a.pvd")?.contains("\"2.0\" file=\"a_frames/000002.pvtp\""));
    context.barrier()
}

fn ranks_that_differ_are_an_error(context: &Context) -> Result<()> {
    if context.ranks() == 1 {
        return Ok(());
    }
    let folder = Shared::new(context)?;
    let own = folder.path.join(context.rank().to_string());
    fs::create_dir(&own)?;
    let mut atoms = atoms(context, 1)?;
    for extension in ["pvtp", "data", "xyz"] {
        let elsewhere = Writer::new(own.join("a").with_extension(extension));
        assert_error(elsewhere.write(&mut atoms), ErrorKind::Io, "the same path");
        assert_error(Writer::new(own.with_extension(extension)).write(&mut atoms), ErrorKind::Communication, "1.");
    }
    assert_error(Writer::new(own.join("a.pvd")).write_frame(0.0, &mut atoms), ErrorKind::Io, "the same path");
    let renamed = Writer::new(folder.path.join("a.pvtp")).column(&format!("v{}", context.rank()), Atom::V);
    assert_error(renamed.write(&mut atoms), ErrorKind::Communication, "`v1`");
    Writer::new(own.join("../a.xyz")).write(&mut atoms)?;
    atoms.set_species([context.rank().to_string()]);
    assert_error(Writer::new(folder.path.join("a.xyz")).write(&mut atoms), ErrorKind::Input, "species");

    fs::write(own.join("a.xyz"), format!("1\nLattice=\"9 0 0 0 9 0 0 0 9\"\nAr {} 0 0\n", context.rank()))?;
    assert_error(Reader::<Atom>::new(own.join("a.xyz")).read(context), ErrorKind::Input, "different text");
    context.barrier()
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![a_series_loses_no_frame_that_it_should_keep, ranks_that_differ_are_an_error]);
    let has_cc = is_installed("cc");
    for ranks in [1, 2] {
        let name = format!("whole_files::a_late_quota_is_an_error_in_every_format::{ranks}_ranks");
        suite.test(name, has_cc && can_run(Backend::Cpu, ranks), move || {
            a_late_quota_is_an_error_in_every_format(ranks)
        });
    }
    let mut add = |tests: &[(&str, fn())], is_possible: bool| {
        for &(name, test) in tests {
            suite.test(format!("whole_files::{name}"), is_possible, test);
        }
    };
    add(named![a_second_job_on_a_series_is_refused, two_jobs_on_one_output_never_mix], true);
    add(
        named![a_frame_that_another_job_may_yet_publish_gets_another_name, links_permissions_and_other_files_stay],
        true,
    );
    add(named![a_frame_that_fails_is_taken_out, without_locks_the_job_that_loses_a_series_fails], has_cc);
    add(named![an_index_never_lists_pieces_of_two_states], has_cc && can_run(Backend::Cpu, 3));
}
