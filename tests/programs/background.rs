//! Frames and checkpoints that are written while the run goes on.

use crate::common::{Shared, Suite, assert_error, can_run, is_installed};
use crate::data_files::Atom;
use crate::named;
use crate::whole_files::atoms;
use crate::workspace::Workspace;
use corpuscle::{
    Backend, Background, Checkpoint, CheckpointWriter, Context, Error, ErrorKind, Grid, Mesh, Result, Writer, kernel,
};
use std::fs;
use std::io::{BufRead, BufReader};

#[kernel]
fn charge_up(atom: &mut Atom) {
    atom.charge += 1.0;
}

fn the_background_writes_the_same_bytes(context: &Context) -> Result<()> {
    let now = Shared::new(context)?;
    let later = Shared::new(context)?;
    let mut atoms = atoms(context, 20)?;
    let mut grid = Grid::<Atom, 3>::new(context, Mesh::new(atoms.domain(), [9, 8, 7]))?;
    let writers = |folder: &Shared| ["a.xyz", "a.pvd", "grid.pvd"].map(|name| Writer::new(folder.path.join(name)));
    let [mut text_now, mut points_now, mut image_now] = writers(&now);
    let [mut text, mut points, mut image] = writers(&later);
    Background::scope(context, |background| {
        for time in [0.0, 1.0] {
            text_now.write_frame(time, &mut atoms)?;
            points_now.write_frame(time, &mut atoms)?;
            image_now.write_frame(time, &mut grid)?;
            CheckpointWriter::new(context, &now.path)?.add("atoms", &mut atoms)?.add("grid", &mut grid)?.commit()?;
            background.checkpoint(&later.path, |writer| writer.add("atoms", &mut atoms)?.add("grid", &mut grid))?;
            background.write_frame(&mut points, time, &mut atoms)?;
            background.write_frame(&mut image, time, &mut grid)?;
            background.write_frame(&mut text, time, &mut atoms)?;
            atoms.for_each(charge_up())?;
            grid.for_each(charge_up())?;
        }
        assert_error(text.write_frame(2.0, &mut atoms), ErrorKind::Input, "still being written in the background");
        Ok(())
    })?;
    let rank = context.rank();
    let own = [format!("a_frames/000001/000001_{rank}.vtp"), format!("grid_frames/000000/000000_{rank}.vti")];
    let common = ["a.xyz", "a.pvd", "grid.pvd", "checkpoint-000002/manifest"].map(String::from);
    for name in own.iter().chain(&common) {
        assert!(fs::read(now.path.join(name))? == fs::read(later.path.join(name))?, "{name}");
    }
    Checkpoint::open(context, &later.path)?.verify()?;

    // A checkpoint that is not complete when the work fails is given up, unless there is nobody to agree with.
    let failed = Background::scope(context, |background| {
        background.checkpoint(&later.path, |writer| writer.add_state("step", &3))?;
        Err::<(), _>(Error::new(ErrorKind::Convergence, "diverged"))
    });
    assert_error(failed, ErrorKind::Convergence, "diverged");
    let newest = if context.ranks() == 1 { "checkpoint-000003" } else { "checkpoint-000002" };
    assert!(Checkpoint::open(context, &later.path)?.path().ends_with(newest));
    context.barrier()
}

fn a_stalled_disk_stops_neither_the_run_nor_a_restart() {
    let space = Workspace::with_stand_in();
    space.md(1, "--cells 3 --steps 1 --checkpoint saved").succeeds();
    let stall = [("FAULT", "stall"), ("FILES", "part-000000")];
    let mut run = space.start("--restart saved --checkpoint saved --checkpoint-every 200 --thermo 300", &stall);
    let report = BufReader::new(run.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(report.starts_with("{\"step\":300,") && space.listing("saved").contains(".partial"), "{report}");
    drop(run);
    assert_eq!(space.restart_from("saved"), [1, 108]);
}

fn an_error_on_another_rank_ends_the_job() {
    let space = Workspace::with_stand_in();
    // The fault is in the last write of the loop, so only the end of the scope can report it.
    let fault = [("FAULT", "fsync"), ("FILES", "part-000001"), ("SPARED", "1")];
    let outcome = space.md_with(2, "--cells 4 --steps 5 --checkpoint saved --checkpoint-every 2", &fault);
    outcome.fails_with("part-000001: Disk quota");
    assert_eq!((space.listing("saved"), space.restart_from("saved")), ("checkpoint-000001".into(), [2, 256]));

    // A frame is larger than a page, so both ranks write some of it.
    let run = "--cells 6 --every 1 --trajectory a.xyz --steps 100000";
    space.md_with(2, run, &[("FAULT", "close"), ("FILES", "a.xyz"), ("SPARED", "8")]).fails_with("quota");
    let lines = fs::read_to_string(space.path("a.xyz")).unwrap().lines().count();
    assert!(lines > 866 && lines.is_multiple_of(866), "{lines}");
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![the_background_writes_the_same_bytes]);
    let has_cc = is_installed("cc");
    suite.test(
        "background::a_stalled_disk_stops_neither_the_run_nor_a_restart",
        has_cc,
        a_stalled_disk_stops_neither_the_run_nor_a_restart,
    );
    suite.test(
        "background::an_error_on_another_rank_ends_the_job",
        has_cc && can_run(Backend::Cpu, 2),
        an_error_on_another_rank_ends_the_job,
    );
}
