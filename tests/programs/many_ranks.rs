//! What files cost on many ranks, as the calls to the system and to MPI show it.

use crate::common::{Outcome, PROGRAM, Suite, assert_error, can_run, is_installed, launcher};
use crate::data_files::Atom;
use crate::whole_files::points_in;
use crate::workspace::Workspace;
use crate::{gzipped, named};
use corpuscle::walls::Facet;
use corpuscle::{Backend, CheckpointWriter, Context, Domain, ErrorKind, Reader, Result, Writer};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

const RANKS: usize = 12;
/// They take several rounds of dealing.
const ATOMS: u64 = 100_000;
const PAGE_BYTES: u64 = 1 << 16;
/// The stand-in watches the files whose names end in it.
const WATCHED: &str = "z";

/// The row of an atom as the library writes it. Its place has nothing to do with its id.
fn atom_row(id: u64) -> String {
    let [x, y, z] = [7919, 104_729, 1_299_709].map(|prime| (id * id * prime % 1021) as f64 / 16.0);
    format!("{id} 1 0.5 {x:?} {y:?} {z:?} 0 0 0\n")
}

fn data_file(ids: impl Iterator<Item = u64> + Clone) -> String {
    let edges = "0.0 64.0 xlo xhi\n0.0 64.0 ylo yhi\n0.0 64.0 zlo zhi";
    let header = format!("{ATOMS} atoms\n1 atom types\n\n{edges}\n\nMasses\n\n1 2.0");
    let atoms: String = ids.clone().map(atom_row).collect();
    let velocities: String = ids.map(|id| format!("{id} {id}.0 0.0 -1.0\n")).collect();
    let title = "LAMMPS data file from corpuscle, for boundary p p p";
    format!("{title}\n\n{header}\n\nAtoms # charge\n\n{atoms}\nVelocities\n\n{velocities}")
}

fn reads_and_writes(context: &Context) -> Result<()> {
    let mut atoms = Reader::<Atom>::new("in.data.gz").read(context)?;
    assert_eq!(Facet::<f32>::read_stl(context, Domain::open([0.0; 3], [9.0; 3]), "wall.stl.gz")?.count()?, 50);
    Writer::new("out.data").write(&mut atoms)?;
    let mut series = Writer::new("out.xyz").only(Atom::KIND);
    let mut movie = Writer::new("out.pvd");
    for time in [0.0, 1.0] {
        series.write_frame(time, &mut atoms)?;
        movie.write_frame(time, &mut atoms)?;
    }
    CheckpointWriter::new(context, "saved")?.add("atoms", &mut atoms)?.commit()?;

    // Rank 0 meets the later fault before the earlier one has reached the rank that can see it.
    let Err(cause) = Reader::<Atom>::new("bad.data").read(context) else { panic!("the faults are not found") };
    assert_eq!(cause.to_string(), "bad.data: line 90016: the id 5 is repeated");
    assert_error(Reader::<Atom>::new("missing.data").read(context), ErrorKind::Io, "missing.data: No such file");
    Ok(())
}

/// The two numbers of each logged call of one kind, by the process.
fn calls(log: &str, call: &str) -> BTreeMap<u64, Vec<[u64; 2]>> {
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for words in log.lines().map(|line| line.split(' ').collect::<Vec<_>>()).filter(|words| words[1] == call) {
        let [process, first, second] = [0, 2, 3].map(|k| words[k].parse().unwrap());
        calls.entry(process).or_default().push([first, second]);
    }
    calls
}

fn files_are_read_once_and_written_by_all_over_few_peers() {
    let space = Workspace::with_stand_in();
    let shuffled = data_file((0..ATOMS).map(|k| k * 37 % ATOMS + 1));
    let facet = "facet normal 0 0 1\nouter loop\nvertex 0 0 1\nvertex 4 0 1\nvertex 0 2 1\nendloop\nendfacet\n";
    let inputs = [("in.data.gz", shuffled), ("wall.stl.gz", format!("solid\n{}endsolid", facet.repeat(50)))];
    let mut input_bytes = 0;
    for (name, text) in inputs {
        fs::write(space.path(name), gzipped(&text)).unwrap();
        input_bytes += space.path(name).metadata().unwrap().len();
    }
    let sorted = data_file(1..=ATOMS);
    let bad = sorted.replace("\n90001 1 ", "\n5 1 ").replace("\n90002 1 ", "\n90002 x ");
    fs::write(space.path("bad.data"), bad).unwrap();

    let mut job = launcher(std::env::current_exe().unwrap(), Backend::Cpu, RANKS);
    space.put_inside(&mut job, &[("FILES", WATCHED), ("LOG", "log")]);
    Outcome::of(job.env(PROGRAM, "reads_and_writes")).succeeds();
    let log = fs::read_to_string(space.path("log")).unwrap();

    assert_eq!(calls(&log, "read").values().flatten().map(|[bytes, _]| bytes).sum::<u64>(), input_bytes);
    let sends = calls(&log, "send");
    assert_eq!(sends.len(), RANKS);
    for sends in sends.values() {
        // There is one for each doubling of the ranks, and the parent in the tree of the all-reduce.
        assert!(BTreeSet::from_iter(sends).len() <= 5, "{:?}", BTreeSet::from_iter(sends));
    }

    assert!(fs::read_to_string(space.path("out.data")).unwrap() == sorted);
    let frames = fs::read_to_string(space.path("out.xyz")).unwrap();
    let ids = frames.lines().filter(|line| line.starts_with("X ")).map(|row| row.split(' ').nth(4).unwrap().parse());
    assert!(ids.eq((1..=ATOMS).chain(1..=ATOMS).map(Ok)));
    // Frames are written one after the other, so two ranks may share only the page on which they meet.
    let mut writers_by_page = BTreeMap::<_, BTreeSet<_>>::new();
    let writes = calls(&log, "write");
    assert_eq!(writes.len(), RANKS);
    for (process, [offset, bytes]) in writes.iter().flat_map(|(process, own)| own.iter().map(move |at| (process, at))) {
        let frame = offset / (frames.len() as u64 / 2);
        for page in offset / PAGE_BYTES..(offset + bytes).div_ceil(PAGE_BYTES) {
            writers_by_page.entry((frame, page)).or_default().insert(process);
        }
    }
    assert!(writers_by_page.values().all(|writers| writers.len() == 1));

    assert_eq!(space.listing("out_frames"), "000000 000000.pvtp 000001 000001.pvtp");
    assert_eq!(points_in(&space.path("out_frames/000001.pvtp")), ATOMS as usize);
}

/// Release 0.1.0 had all pieces in the folder of the frames.
fn a_series_of_the_first_release_goes_on() {
    let space = Workspace::new();
    space.md(1, "--cells 3 --steps 2 --every 1 --trajectory a.pvd --checkpoint saved").succeeds();
    for frame in ["000000", "000001", "000002"] {
        let path = |name: String| space.path("a_frames").join(name);
        let index = fs::read_to_string(path(format!("{frame}.pvtp"))).unwrap();
        fs::write(path(format!("{frame}.pvtp")), index.replace(&format!("{frame}/"), "")).unwrap();
        fs::rename(path(format!("{frame}/{frame}_0.vtp")), path(format!("{frame}_0.vtp"))).unwrap();
        fs::remove_dir(path(frame.into())).unwrap();
    }
    // The second restart replaces the frames of the first, but not a folder with a user's file in it.
    let restart = "--restart saved --steps 2 --every 1 --trajectory a.pvd";
    space.md(1, restart).succeeds();
    fs::write(space.path("a_frames/000003/mine"), "").unwrap();
    space.md(1, restart).succeeds();
    let xml = fs::read_to_string(space.path("a.pvd")).unwrap();
    let frames = xml.split("file=\"").skip(1).map(|entry| entry.split('"').next().unwrap());
    assert_eq!(frames.map(|frame| points_in(&space.path(frame))).collect::<Vec<_>>(), [108; 5]);
    assert!(space.path("a_frames/000003/mine").exists() && xml.contains("a_frames/000004.pvtp"));
}

pub fn add(suite: &mut Suite) {
    suite.programs(named![reads_and_writes]);
    suite.test(
        "many_ranks::files_are_read_once_and_written_by_all_over_few_peers",
        is_installed("cc") && can_run(Backend::Cpu, RANKS),
        files_are_read_once_and_written_by_all_over_few_peers,
    );
    suite.test("many_ranks::a_series_of_the_first_release_goes_on", true, a_series_of_the_first_release_goes_on);
}
