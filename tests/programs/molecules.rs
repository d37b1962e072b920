//! Data files with tuples, and the examples `polymer` and `water`, against LAMMPS.

use crate::common::{
    BACKENDS, Dice, Outcome, Suite, assert_close, assert_error, can_run, given_folder, is_installed, job_in, reference,
};
use crate::examples::example;
use crate::{named, number};
use corpuscle::{
    Aggregate, AtomStyle, Backend, Context, ErrorKind, Particles, Reader, Result, Topology, Tuples, Vec3, Writer,
    kernel,
};
use serde_json::Value;
use std::path::Path;
use std::process::Command;

const KEYS: [&str; 4] = ["temperature", "pressure", "potential_energy", "kinetic_energy"];
const PRINT: &str = "print \"= $(temp) $(press) $(pe) $(ke)\"";
const THERMO: &str = "thermo_style custom temp press pe ke\nthermo_modify norm no\nneigh_modify delay 0";
const FENE: &str = "special_bonds fene\nbond_style fene\nbond_coeff * 30 1.5 1 1\npair_style lj/cut 1.12\n\
                    pair_modify shift yes\npair_coeff * * 1 1\ntimestep 0.012\nneighbor 0.4 bin\ncomm_modify cutoff 3";
const TORSIONS: &str = "pair_style zero 1\npair_coeff * *\nbond_style zero\nbond_coeff *\nangle_style zero\nangle_coeff *\n\
                        dihedral_style harmonic\ndihedral_coeff 1 1 1 1\ndihedral_coeff 2 2 1 1\n\
                        improper_style cvff\nimproper_coeff 1 1 1 1\ncomm_modify cutoff 4.5\ntimestep 0.002";

/// The numbers of each line that a script prints with `PRINT`.
fn lammps(folder: &Path, script: &str) -> Vec<Vec<f64>> {
    std::fs::write(folder.join("in"), script).unwrap();
    let said = Outcome::of(Command::new("lmp").args(["-in", "in", "-log", "none"]).current_dir(folder)).succeeds();
    let values = |line: &str| line.split(' ').map(|word| word.parse().unwrap()).collect();
    said.lines().filter_map(|line| line.strip_prefix("= ")).map(values).collect()
}

fn assert_alike(line: &Value, expected: &[f64], tolerance: f64) {
    for (key, expected) in KEYS.into_iter().zip(expected) {
        assert_close(number(line, key) / expected, 1.0, tolerance, (key, line));
    }
}

/// Zigzag chains of eight beads, which cross the faces of the box.
fn chains() -> String {
    let dice = &mut Dice::new(21);
    let mut sections =
        ["Atoms", "Velocities", "Bonds", "Angles", "Dihedrals", "Impropers"].map(|title| (title, Vec::new()));
    for id in 1..=288_u32 {
        let [chain, along] = [(id - 1) / 8, (id - 1) % 8];
        let x = 0.87 * f64::from(along + chain % 5) + 0.05;
        let y = 1.5 * f64::from(chain % 6) + 0.4 * f64::from(along % 2) + dice.between(0.0, 0.1);
        let z = 1.5 * f64::from(chain / 6) + 0.2 * f64::from(along / 2 % 2) + dice.between(0.0, 0.1);
        let [u, v, w] = [(); 3].map(|()| dice.between(-1.7, 1.7));
        sections[0].1.push(format!("{} 1 {} {y} {z} {} 0 0", chain + 1, x % 9.0, (x / 9.0).floor()));
        sections[1].1.push(format!("{u} {v} {w}"));
        for (section, size, kind) in [(2, 2, 1), (3, 3, 1), (4, 4, 1 + id % 2), (5, 4, 1)] {
            let members: String = (0..size).map(|back| format!(" {}", id - back.min(along))).collect();
            sections[section]
                .1
                .extend((along + 1 >= size && (section < 5 || along == 4)).then(|| format!("{kind}{members}")));
        }
    }
    let mut text = String::from("Chains\n\n288 atoms\n1 atom types\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n");
    for ((title, rows), types) in sections[2..].iter().zip([1, 1, 2, 1]) {
        let name = title.to_lowercase();
        text += &format!("{} {name}\n{types} {} types\n", rows.len(), name.trim_end_matches('s'));
    }
    text += "\nMasses\n\n1 1.5\n";
    for (title, rows) in sections {
        text += &format!("\n{title}\n\n");
        text.extend((1..).zip(rows).map(|(number, row)| format!("{number} {row}\n")));
    }
    text
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Bead {
    #[position]
    x: Vec3,
    v: Vec3,
    f: Vec3,
    mass: f64,
    molecule: u32,
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Grain {
    #[position]
    x: Vec3,
    molecule: u32,
    charge: f64,
    diameter: f64,
    mass: f64,
}

struct Molecules {
    bonds: Tuples<(), 2>,
    angles: Tuples<(), 3>,
    dihedrals: Tuples<u32, 4>,
    impropers: Tuples<u32, 4>,
}

impl Molecules {
    fn new(context: &Context) -> Self {
        Self {
            bonds: Tuples::new(context),
            angles: Tuples::new(context),
            dihedrals: Tuples::new(context),
            impropers: Tuples::new(context),
        }
    }

    fn topology(&mut self) -> Topology<'_> {
        let Self { bonds, angles, dihedrals, impropers } = self;
        Topology::new().bonds(bonds).angles(angles).dihedrals(dihedrals).impropers(impropers)
    }

    fn find_forces(&mut self, beads: &mut Particles<Bead>) -> Result<f64> {
        let of_dihedrals = beads.sum_tuples(&mut self.dihedrals, twist(), Bead::F)?;
        Ok(of_dihedrals + beads.accumulate_tuples(&mut self.impropers, twist(), Bead::F)?)
    }
}

/// The energy is the type times one plus the cosine.
#[kernel(tuple)]
fn twist(r: [Vec3; 4], kind: &u32) -> ([Vec3; 4], f64) {
    let [first, middle, last] = [r[1] - r[0], r[2] - r[1], r[3] - r[2]];
    let [m, n] = [first.cross(middle), middle.cross(last)];
    let cosine = m.normalized().dot(n.normalized());
    let by_m = (n.normalized() - m.normalized() * cosine) * (*kind as f64 / m.norm());
    let by_n = (m.normalized() - n.normalized() * cosine) * (*kind as f64 / n.norm());
    let [by_first, by_middle, by_last] = [middle.cross(by_m), by_m.cross(first) + last.cross(by_n), by_n.cross(middle)];
    ([by_first, by_middle - by_first, by_last - by_middle, -by_last], *kind as f64 * (1.0 + cosine))
}

#[kernel]
fn kick_and_drift(bead: &mut Bead, kick: f64, drift: f64) {
    bead.v += bead.f * (kick / bead.mass);
    bead.x += bead.v * drift;
}

/// Prints the energy after 100 steps, and writes the state then.
fn twist_chains(context: &Context) -> Result<()> {
    let folder = given_folder();
    let mut molecules = Molecules::new(context);
    let mut beads = Reader::new(folder.join("start.data")).read_with(context, molecules.topology())?;
    let mut energy = molecules.find_forces(&mut beads)?;
    for _ in 0..100 {
        beads.for_each(kick_and_drift(0.001, 0.002))?;
        beads.migrate()?;
        energy = molecules.find_forces(&mut beads)?;
        beads.for_each(kick_and_drift(0.001, 0.0))?;
    }
    (context.rank() == 0).then(|| println!("{energy}"));
    Writer::new(folder.join("end.data")).write_with(&mut beads, molecules.topology())
}

fn dihedrals_follow_lammps(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("start.data"), chains()).unwrap();
    let said = job_in(folder.path(), "twist_chains", backend, ranks).succeeds();
    let ours: f64 = said.lines().last().unwrap().parse().unwrap();
    let run = |file: &str, steps: u32| {
        let script = format!(
            "atom_style molecular\nread_data {file}\n{TORSIONS}\n{THERMO}\nfix 1 all nve\nrun {steps}\n{PRINT}"
        );
        lammps(folder.path(), &script).remove(0)
    };
    let theirs = run("start.data", 100);
    let of_our_file = run("end.data", 0);
    assert_close(ours / theirs[2], 1.0, 1e-9, "energy");
    (0..4).for_each(|k| assert_close(of_our_file[k] / theirs[k], 1.0, 1e-9, KEYS[k]));
}

fn polymer_follows_lammps(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("start.data"), chains()).unwrap();
    let model = "angle_style cosine\nangle_coeff 1 0.7\ndihedral_style zero\ndihedral_coeff *\nimproper_style zero\nimproper_coeff *";
    let script = format!(
        "atom_style molecular\nread_data start.data\nreplicate 2 1 1\n{FENE}\n{model}\n{THERMO}\nfix 1 all nve\nrun 0\n{PRINT}\nrun 100\n{PRINT}"
    );
    let theirs = lammps(folder.path(), &script);
    let flags = format!("--json --input {}/start.data --replicate 2 1 1", folder.path().display());
    let ours = example("polymer", backend, ranks, &format!("{flags} --bending 0.7 --thermostat off --thermo 0")).json();
    assert_alike(&ours[0], &theirs[0], 1e-11);
    assert_alike(&ours[1], &theirs[1], 1e-9);
}

/// The figures are those of LAMMPS, with an Ewald sum for the water.
fn benchmarks_start_as_in_lammps() {
    let start = |name: &str, file: &str, flags: &str| {
        let input = reference("bench").join(file);
        example(name, Backend::Cpu, 1, &format!("--json --steps 0 {flags} --input {}", input.display()))
            .json()
            .remove(0)
    };
    let polymer = start("polymer", "data.chain.gz", "");
    assert_close(number(&polymer, "potential_energy") / 32000.0, 0.444_840_87 + 20.494_523, 1e-6, &polymer);
    assert_close(number(&polymer, "pressure"), 4.672_183_3, 1e-7, &polymer);
    let water = start("water", "data.spce.gz", "--accuracy 1e-6");
    assert_close(number(&water, "potential_energy"), -16660.37, 0.1, &water);
}

fn repeats_its_bits(name: &str, flags: &str, backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let run =
        |backend, ranks, flags: &str| example(name, backend, ranks, &format!("--json --reproducible {flags}")).json();
    let whole = run(Backend::Cpu, 1, &format!("{flags} --steps 16 --thermo 0"));
    run(backend, ranks, &format!("{flags} --steps 11 --thermo 7 --checkpoint {at}"));
    let rest = run(backend, 2, &format!("--restart {at} --steps 5"));
    assert!(whole[1] == rest[1] && whole[2]["state_hash"] == rest[2]["state_hash"], "{whole:?} {rest:?}");
}

fn water_conserves_energy() {
    let run = |precision| {
        example("water", Backend::Cpu, 1, &format!("--json --ensemble nve --steps 20 --precision {precision}")).json()
    };
    let lines = run("f64");
    let energy = |line: &Value| number(line, "potential_energy") + number(line, "kinetic_energy");
    assert_close(number(&lines[0], "temperature"), 300.0, 1e-9, &lines);
    assert_close(energy(&lines[1]), energy(&lines[0]), 0.01 * number(&lines[1], "kinetic_energy"), &lines);
    assert!(number(&lines[1], "constraint_error") < 1e-9, "{lines:?}");
    assert_alike(&run("f32")[1], &KEYS.map(|key| number(&lines[1], key)), 1e-2);
}

const DIMERS: &str = "Dimers

3 atoms
2 bonds
1 atom types
2 bond types
0 4 xlo xhi
0 4 ylo yhi
0 4 zlo zhi

Atoms

1 7 1 -0.5 1 1 1
2 7 1 0.25 2 1 1
5 8 1 0.25 3 1 1

Bonds

1 2 1 2
2 1 5 2
";

/// Each rank writes a copy of its own.
fn read(context: &Context, text: &str, reader: fn(Reader<Grain>) -> Reader<Grain>) -> Result<Particles<Grain>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let mut bonds = Tuples::<u8, 2>::new(context);
    let mut grains = reader(Reader::new(file.path())).read_with(context, Topology::new().bonds(&mut bonds))?;
    assert!(bonds.count()? == 2 && bonds.entries()?.all(|bond| [([1, 2], 2), ([5, 2], 1)].contains(&bond)));
    let is_right = |id, grain: Grain| id != 5 || (grain.x[0], grain.molecule, grain.charge) == (3.0, 8, 0.25);
    assert!(grains.entries()?.all(|entry| is_right(entry.id, entry.particle)));
    Ok(grains)
}

fn tuples_are_read_or_their_faults_named(context: &Context) -> Result<()> {
    let labelled = DIMERS.replace("Bonds\n\n1 2", "Bond Type Labels\n\n1 weak\n2 strong\n\nBonds\n\n1 strong");
    for text in [DIMERS, &DIMERS.replace('\n', " # full\r\n"), &labelled] {
        read(context, text, |reader| reader)?;
    }
    let rows = "1 7 1 -0.5 1 1 1\n2 7 1 0.25 2 1 1\n5 8 1 0.25 3 1 1";
    let hybrid =
        DIMERS.replace(rows, "1 1 1 1 1 -0.5 7\n2 1 2 1 1 0.25 7\n5 1 3 1 1 0.25 8").replace("Atoms", "Atoms # hybrid");
    read(context, &hybrid, |reader| reader.hybrid_of(&[AtomStyle::Charge, AtomStyle::Bond]))?;
    read(context, &hybrid.replace("hybrid", "hybrid charge full"), |reader| reader)?;
    assert_error(
        read(context, &hybrid, |reader| reader),
        ErrorKind::Input,
        "line 11: the atom style hybrid does not tell",
    );
    for (old, new, cause) in [
        ("2 1 5 2", "2 1 4 2", "line 20: the bond has the atom 4, but no atom has that id"),
        ("2 1 5 2", "2 1 2 1", "line 20: the bond of the atoms [2, 1] is repeated"),
        ("2 1 5 2", "2 1 5 5", "line 20: the bond has the atom 5 twice"),
        ("2 1 5 2", "2 3 5 2", "line 20: the bond type `3` is not among the 2"),
        ("2 1 5 2", "2 1 5", "line 20: the row has 3 columns, but a row of Bonds has 4"),
        ("2 bonds", "1 bonds", "line 20: the Bonds section has more rows than the 1"),
        ("2 bonds", "3 bonds", "line 20: the Bonds section ends after 2 rows"),
        ("Bonds", "Bond", "the header declares 2 bonds, but there is no Bonds section"),
    ] {
        assert_error(read(context, &DIMERS.replace(old, new), |reader| reader), ErrorKind::Input, cause);
    }
    Ok(())
}

fn lammps_reads_a_hybrid_of_ours() {
    let context = corpuscle::Config::new().backend(Backend::Cpu).local().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut grains =
        read(&context, DIMERS, |reader| reader.fallback(Grain::DIAMETER, 0.5).fallback(Grain::MASS, 3.0)).unwrap();
    let mut bonds = Tuples::new(&context);
    bonds.push([5, 1], 2_u8).unwrap();
    Writer::new(folder.path().join("ours.data")).write_with(&mut grains, Topology::new().bonds(&mut bonds)).unwrap();
    let script = "atom_style hybrid sphere full\nboundary f f f\nread_data ours.data\nbond_style harmonic\nbond_coeff 1 0 0\n\
                  bond_coeff 2 1 0\nthermo_modify norm no\nrun 0\nvariable q equal q[1]\nvariable m equal mol[5]\n\
                  print \"= $(pe) $(mass(all)) ${q} ${m}\"";
    for (theirs, expected) in lammps(folder.path(), script)[0].iter().zip([4.0, 9.0, -0.5, 8.0]) {
        assert_close(*theirs, expected, 1e-12, "in LAMMPS");
    }
}

pub fn add(suite: &mut Suite) {
    let has_lammps = is_installed("lmp");
    for (backend, ranks) in BACKENDS.into_iter().zip([5, 3, 3]) {
        let is_possible = can_run(backend, ranks);
        suite.test(format!("dihedrals_follow_lammps::{backend}"), is_possible && has_lammps, move || {
            dihedrals_follow_lammps(backend, ranks)
        });
        suite.test(format!("polymer_follows_lammps::{backend}"), is_possible && has_lammps, move || {
            polymer_follows_lammps(backend, ranks)
        });
    }
    for backend in [Backend::Mirror, Backend::Cuda] {
        for (name, flags) in [("polymer", "--bending 2"), ("water", "--ensemble npt --precision mixed")] {
            suite.test(format!("{name}_repeats_its_bits::{backend}"), can_run(backend, 3), move || {
                repeats_its_bits(name, flags, backend, 3)
            });
        }
    }
    suite.programs(named![twist_chains]);
    suite.collective(true, named![tuples_are_read_or_their_faults_named]);
    suite.plain(named![water_conserves_energy]);
    suite.test("benchmarks_start_as_in_lammps", reference("bench").is_dir(), benchmarks_start_as_in_lammps);
    suite.test("lammps_reads_a_hybrid_of_ours", has_lammps, lammps_reads_a_hybrid_of_ours);
}
