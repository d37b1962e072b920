//! VTK's own reader, ASE and LAMMPS read what the library writes.

use crate::common::{Outcome, PROGRAM, Suite, assert_close, can_run, given_folder, is_installed, job_in};
use crate::data_files::Atom;
use crate::examples::example;
use crate::restarts::MELT;
use crate::workspace::Workspace;
use crate::{corpuscle, named, number};
use corpuscle::{
    Aggregate, All, Backend, Context, Domain, Grid, Mesh, Particles, Point, Result, SparseGrid, Vec3, Writer, kernel,
};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;

const HOSTILE: &str = "a<b&\"c\"";

#[derive(Aggregate)]
struct Mote {
    #[position]
    x: Vec3<f32>,
    heat: f64,
    mixed: (bool, [i16; 2]),
}

#[kernel]
fn count_up(mote: &mut Mote, #[index] point: Point<3>, #[id] id: u64) {
    *mote = Mote { x: point.position.cast(), heat: id as f64, mixed: (true, [1, -2]) };
}

fn writes_files(context: &Context) -> Result<()> {
    let folder = given_folder();
    let domain = Domain::periodic([-1.0, 0.0, 0.0], [4.0, 2.0, 1.5]);
    let writer = |name: &str| Writer::new(folder.join(name));
    let mut motes = Particles::new(context, domain)?;
    let mut series = writer("x&y.pvd");
    series.write_frame(0.0, &mut motes)?;
    (context.rank() == 0)
        .then(|| motes.push_with_id(7, Mote { x: Vec3::new(8.5, 1.0, 0.25), heat: f64::NAN, mixed: (true, [3, -4]) }))
        .transpose()?;
    [1.0, 2.0].into_iter().try_for_each(|time| series.write_frame(time, &mut motes))?;
    writer("x&y.pvd").resuming().write_frame(1.5, &mut motes)?;
    writer("one.pvtp").column(HOSTILE, Mote::HEAT).write(&mut motes)?;
    motes.set_species(["Ar"]);
    writer("one.xyz").only(Mote::MIXED).column(HOSTILE, Mote::MIXED).write(&mut motes)?;
    let mesh = Mesh::new(domain, [10, 4, 3]).halo(0);
    let mut grid = Grid::new(context, mesh)?;
    let mut sparse = SparseGrid::new(context, mesh, Mote::zero())?;
    grid.for_each(count_up())?;
    sparse.fill([7..9, 1..2, 2..3], count_up())?;
    writer("grid.pvti").only(All).write(&mut grid).and(writer("sparse.pvtp").write(&mut sparse))
}

fn read<const N: usize>(folder: &Path, names: [&str; N]) -> [Value; N] {
    let outcome =
        Outcome::of(Command::new("python3").args(["-c", include_str!("peers.py")]).args(names).current_dir(folder));
    assert!(!outcome.stderr.contains("ERR"), "{}", outcome.stderr);
    outcome.json()[0].as_array().unwrap().clone().try_into().unwrap()
}

fn vtk_and_ase_read_every_value(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    job_in(folder.path(), "writes_files", backend, ranks).succeeds();
    let [one, series, xyz, grid, sparse] =
        read(folder.path(), ["one.pvtp", "x&y.pvd", "one.xyz", "grid.pvti", "sparse.pvtp"]);
    let place = json!([[3.5, 1.0, 0.25]]);
    assert_eq!(
        one[0],
        json!({"position": place, "cells": 1, "id": [[7.0]], HOSTILE: [[null]], "mixed.0": [[1.0]], "mixed.1": [[3.0, -4.0]]})
    );
    let frames: Vec<_> =
        series.as_array().unwrap().iter().map(|frame| (number(frame, "time"), number(frame, "cells"))).collect();
    assert_eq!(frames, [(0.0, 0.0), (1.0, 1.0), (1.5, 1.0)]);
    let found = ["position", "numbers", "image", "id", &format!("{HOSTILE}.0"), &format!("{HOSTILE}.1")]
        .map(|key| xyz[0][key].clone());
    assert_eq!(json!(found), json!([place, [[18]], [[1, 0, 0]], [[7]], [[true]], [[3, -4]]]));
    assert_eq!(
        (&grid[0]["heat"], &grid[0]["x"]),
        (&(0..120).map(|id| [f64::from(id)]).collect(), &grid[0]["position"])
    );
    assert_eq!((&sparse[0]["heat"], &sparse[0]["x"]), (&json!([[97.0], [98.0]]), &sparse[0]["position"]));
}

fn vtk_and_ase_agree_on_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let ranks = if can_run(Backend::Cpu, 3) { 3 } else { 1 };
    corpuscle(Backend::Cpu, ranks, &format!("{MELT} --output {at}/last.pvtp --trajectory {at}/run.xyz --every 50"))
        .succeeds();
    let [last, run] = read(folder.path(), ["last.pvtp", "run.xyz"]);
    let dump: Vec<Vec<f64>> = include_str!("../data/step100.dump")
        .lines()
        .skip(9)
        .map(|row| row.split_whitespace().map(|x| x.parse().unwrap()).collect())
        .collect();
    assert!(run.as_array().unwrap().len() == 3 && last[0]["cells"] == dump.len());
    for row in 0..dump.len() {
        let id = last[0]["id"][row][0].as_f64().unwrap();
        assert!(["position", "velocity", "force"].iter().all(|key| last[0][key][row] == run[2][key][id as usize - 1]));
        let theirs = dump.iter().find(|row| row[0] == id).unwrap();
        (0..3).for_each(|axis| {
            assert_close(last[0]["velocity"][row][axis].as_f64().unwrap(), theirs[4 + axis], 1e-9, id)
        });
    }
}

fn vtk_reads_the_output_of_the_examples() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let run =
        |name, flags: String| example(name, Backend::Cpu, 1, &format!("--json --steps 2 {flags}")).json().remove(0);
    let dense = run("gray_scott", format!("--n 12 --output {at}/dense.pvti"));
    let sparse = run("gray_scott_sparse", format!("--n 24 --output {at}/sparse.pvtp"));
    let water = run("dam_break", format!("--dp 0.1 --probes {at}/probes.csv --output {at}/water.pvd"));
    let [image, points, series] = read(folder.path(), ["dense.pvti", "sparse.pvtp", "water.pvd"]);
    for (file, last) in [(image, dense), (points, sparse)] {
        let sum: f64 = file[0]["u"].as_array().unwrap().iter().map(|u| u[0].as_f64().unwrap()).sum();
        assert_close(sum, number(&last, "sum_u"), 1e-9, last);
    }
    assert_eq!(series[0]["cells"], water["fluid"]);
}

fn ase_gets_species_velocities_and_masses() {
    let space = Workspace::new();
    let labels = include_str!("../data/inputs/labels.data").to_owned() + "\nVelocities\n\n1 0.5 0 0\n2 0 0.25 0\n";
    std::fs::write(space.path("salt.data"), &labels).unwrap();
    std::fs::write(space.path("odd.data"), labels.replace("Na", "C#1")).unwrap();
    space.md(1, "--input salt.data --steps 0 --output salt.xyz --trajectory salt.dump").succeeds();
    space.md(1, "--input odd.data --steps 0 --output odd.xyz").succeeds();
    let context = corpuscle::Config::new().backend(Backend::Cpu).local().unwrap();
    let mut atoms = corpuscle::Reader::new(space.path("salt.data")).read(&context).unwrap();
    Writer::new(space.path("light.xyz")).only(Atom::V).write(&mut atoms).unwrap();

    let [salt, odd, light, dump] = read(&space.path(""), ["salt.xyz", "odd.xyz", "light.xyz", "salt.dump"]);
    for (file, numbers) in [(&salt, [17, 11]), (&odd, [17, 0]), (&dump, [17, 11]), (&light, [11, 11])] {
        assert_eq!(file[0]["numbers"], json!(numbers.map(|number| [number])));
    }
    for file in [&salt, &odd, &light] {
        assert_eq!(file[0]["its_velocities"], json!([[0.5, 0.0, 0.0], [0.0, 0.25, 0.0]]));
    }
    assert_eq!([&salt[0]["its_masses"], &odd[0]["its_masses"]], [&json!([35.5, 23.0]); 2]);
}

fn lammps_goes_on_from_the_output() {
    let folder = tempfile::tempdir().unwrap();
    let tilted = include_str!("../data/melt864.data").replace("zlo zhi", "zlo zhi\n0.01 -0.02 0.03 xy xz yz");
    let at = folder.path().display();
    std::fs::write(folder.path().join("start.data"), tilted).unwrap();
    let lines =
        corpuscle(Backend::Cpu, 1, &format!("md --json --input {at}/start.data --steps 20 --output {at}/last.data"))
            .json();
    let script = "read_data last.data\npair_style lj/cut 2.5\npair_coeff * * 1 1\nthermo_style custom temp pe press\nrun 0\nprint \"= $(temp) $(pe) $(press)\"";
    std::fs::write(folder.path().join("in"), script).unwrap();
    let said = Outcome::of(Command::new("lmp").args(["-in", "in", "-log", "none"]).current_dir(&folder)).succeeds();
    let values = said.lines().find_map(|line| line.strip_prefix("= ")).unwrap().split(' ');
    for (key, theirs) in ["temperature", "potential_energy", "pressure"].into_iter().zip(values) {
        assert_close(number(&lines[1], key), theirs.parse().unwrap(), 1e-11, key);
    }
}

pub fn add(suite: &mut Suite) {
    let probe = "import importlib.util as u, sys; sys.exit(not (u.find_spec('ase') and u.find_spec('vtkmodules')))";
    let has_readers = std::env::var_os(PROGRAM).is_none()
        && Command::new("python3").args(["-c", probe]).status().is_ok_and(|status| status.success());
    suite.programs(named![writes_files]);
    for (backend, ranks) in [(Backend::Cpu, 1), (Backend::Cpu, 2), (Backend::Mirror, 8), (Backend::Cuda, 2)] {
        suite.test(
            format!("vtk_and_ase_read_every_value::{backend}::{ranks}_ranks"),
            has_readers && can_run(backend, ranks),
            move || vtk_and_ase_read_every_value(backend, ranks),
        );
    }
    suite.test("vtk_and_ase_agree_on_a_run", has_readers, vtk_and_ase_agree_on_a_run);
    suite.test("ase_gets_species_velocities_and_masses", has_readers, ase_gets_species_velocities_and_masses);
    suite.test("vtk_reads_the_output_of_the_examples", has_readers, vtk_reads_the_output_of_the_examples);
    suite.test("lammps_goes_on_from_the_output", is_installed("lmp"), lammps_goes_on_from_the_output);
}
