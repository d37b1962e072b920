//! The examples `eam` and `silicon` against LAMMPS, from files that the tests make.

use crate::common::{BACKENDS, Dice, Outcome, Suite, assert_close, can_run, is_installed};
use crate::examples::example;
use crate::{gzipped, named, number};
use corpuscle::Backend;
use serde_json::Value;
use std::path::Path;
use std::process::Command;

const KEYS: [&str; 4] = ["temperature", "pressure", "potential_energy", "kinetic_energy"];
const SILICON: &str = "Si Si Si 2.1683 2.0951 1.8 21 1.2 -0.333333333333 7.049556277 0.6022245584 4 0 0\n";

/// A made-up metal. Its densities end near those of the crystal, so some atoms are past the table.
fn funcfl() -> String {
    let fade = |r: f64| (1.0 - (r / 4.95).powi(4)).max(0.0).powi(3);
    let mut text = "A test\n29 60.5 3.615 FCC\n300 0.0318 400 0.0125 4.95\n".to_string();
    let embedding = (0..300).map(|k| -1.3 * (f64::from(k) * 0.0318).sqrt());
    let distances = || (0..400).map(|k| f64::from(k) * 0.0125);
    let charges = distances().map(|r| 0.17 * (5.0 * (1.0 - r / 2.556)).exp() * fade(r));
    let densities = distances().map(|r| 0.93 * (4.5 * (1.0 - r / 2.556)).exp() * fade(r));
    for (k, value) in embedding.chain(charges).chain(densities).enumerate() {
        text += &format!("{value:.16e}{}", if k % 5 == 4 { '\n' } else { ' ' });
    }
    text
}

/// A data file of three cells each way, whose atoms are displaced and fast.
fn crystal(spacing: f64, shifts: &[f64]) -> String {
    let dice = &mut Dice::new(18);
    let mut atoms = String::new();
    let mut velocities = String::new();
    let mut id = 0;
    for cell in 0..27 {
        for site in [[0.0, 0.0, 0.0], [0.0, 0.5, 0.5], [0.5, 0.0, 0.5], [0.5, 0.5, 0.0]] {
            for shift in shifts {
                id += 1;
                let corner = [cell % 3, cell / 3 % 3, cell / 9].map(f64::from);
                let [x, y, z] = [0, 1, 2].map(|k| (corner[k] + site[k] + shift) * spacing + dice.between(0.0, 0.2));
                let [u, v, w] = [(); 3].map(|()| dice.between(-14.0, 14.0));
                atoms += &format!("{id} 1 {x} {y} {z}\n");
                velocities += &format!("{id} {u} {v} {w}\n");
            }
        }
    }
    let bounds = ["x", "y", "z"].map(|axis| format!("0 {} {axis}lo {axis}hi\n", 3.0 * spacing)).concat();
    format!(
        "A test\n\n{id} atoms\n1 atom types\n{bounds}\nMasses\n\n1 28.5\n\nAtoms\n\n{atoms}\nVelocities\n\n{velocities}"
    )
}

/// Writes the files, and returns the example's flags for them and the lines that only this model has in LAMMPS.
fn prepare(name: &str, folder: &Path) -> (String, &'static str) {
    let at = folder.display();
    let (data, potential, flags, model) = if name == "eam" {
        let model = "pair_style eam\npair_coeff 1 1 potential\ntimestep 0.005";
        (crystal(3.615, &[0.0]), funcfl(), format!("--potential {at}/potential"), model)
    } else {
        let model = "pair_style sw\npair_coeff * * potential Si\ntimestep 0.001";
        (crystal(5.431, &[0.0, 0.25]), SILICON.into(), String::new(), model)
    };
    std::fs::write(folder.join("start.data.gz"), gzipped(&data)).unwrap();
    std::fs::write(folder.join("start.data"), data).unwrap();
    std::fs::write(folder.join("potential"), potential).unwrap();
    (format!("--json {flags} --input {at}/start.data.gz --replicate 2 1 1"), model)
}

fn assert_alike(line: &Value, expected: &[f64], tolerance: f64) {
    for (key, expected) in KEYS.into_iter().zip(expected) {
        assert_close(number(line, key) / expected, 1.0, tolerance, (key, line));
    }
}

fn follows_lammps(name: &str, backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (flags, model) = prepare(name, folder.path());
    let print = "print \"= $(temp) $(press) $(pe) $(ke)\"";
    let script = format!(
        "units metal\nread_data start.data\nreplicate 2 1 1\n{model}\nneighbor 1 bin\nneigh_modify delay 0\n\
         fix 1 all nve\nthermo_style custom temp press pe ke\nrun 0\n{print}\nrun 100\n{print}"
    );
    std::fs::write(folder.path().join("in"), script).unwrap();
    let said = Outcome::of(Command::new("lmp").args(["-in", "in", "-log", "none"]).current_dir(&folder)).succeeds();
    let values = |line: &str| line.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<f64>>();
    let theirs: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("= ")).map(values).collect();

    let ours = example(name, backend, ranks, &format!("{flags} --thermo 0")).json();
    assert!(ours.len() == 3 && theirs.len() == 2 && number(&ours[2], "list_builds") > 1.0, "{ours:?}");
    assert_alike(&ours[0], &theirs[0], 1e-11);
    assert_alike(&ours[1], &theirs[1], 1e-9);
}

/// It needs no LAMMPS, and so also runs where only a GPU is.
fn repeats_its_bits(name: &str, backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let run =
        |backend, ranks, flags: &str| example(name, backend, ranks, &format!("--json --reproducible {flags}")).json();
    let whole = run(Backend::Cpu, 1, "--cells 4 --steps 40 --precision mixed --thermo 0");
    run(backend, ranks, &format!("--cells 4 --steps 25 --precision mixed --thermo 7 --checkpoint {at}"));
    let rest = run(backend, 1, &format!("--restart {at} --steps 15"));
    assert!(whole[1] == rest[1] && whole[2]["state_hash"] == rest[2]["state_hash"], "{whole:?} {rest:?}");
}

fn each_precision_conserves_energy() {
    for name in ["eam", "silicon"] {
        let run =
            |precision| example(name, Backend::Cpu, 1, &format!("--json --cells 4 --precision {precision}")).json();
        let exact = run("f64");
        let energy = |line: &Value| number(line, "potential_energy") + number(line, "kinetic_energy");
        assert_close(energy(&exact[2]), energy(&exact[0]), 0.01 * number(&exact[0], "kinetic_energy"), name);
        for precision in ["mixed", "f32"] {
            assert_alike(&run(precision)[1], &KEYS.map(|key| number(&exact[1], key)), 1e-3);
        }
    }
}

fn bad_tables_and_archives_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let (flags, _) = prepare("eam", folder.path());
    let run = |more: &str| example("eam", Backend::Cpu, 1, &format!("{flags} --steps 0 {more}"));
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let clean = run(&format!("--checkpoint {at}/saved")).json();
    example("eam", Backend::Cpu, 1, &format!("--restart {at}/saved")).fails_with("the checkpoint is of the potential");

    let from_windows = format!("\u{feff}{}", funcfl().replace('\n', "\r\n").replace("e-", "D-"));
    write("potential", &from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(run("").json()[0], clean[0]);
    let packed = std::fs::read(folder.path().join("start.data.gz")).unwrap();
    write("start.data.gz", &packed[..packed.len() / 2]);
    run("").fails_with("start.data.gz");
    write("potential", (funcfl() + "1.0").as_bytes());
    run("").fails_with("it has 1101 values, where its counts call for 1100");
}

pub fn add(suite: &mut Suite) {
    for name in ["eam", "silicon"] {
        for (backend, ranks) in BACKENDS.into_iter().zip([2, 3, 3]) {
            let is_possible = can_run(backend, ranks);
            suite.test(format!("{name}_follows_lammps::{backend}"), is_possible && is_installed("lmp"), move || {
                follows_lammps(name, backend, ranks)
            });
            suite.test(format!("{name}_repeats_its_bits::{backend}"), is_possible, move || {
                repeats_its_bits(name, backend, ranks)
            });
        }
    }
    suite.plain(named![each_precision_conserves_energy, bad_tables_and_archives_are_named]);
}
