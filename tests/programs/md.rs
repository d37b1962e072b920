//! `corpuscle md` and `corpuscle info`.

use crate::common::{BACKENDS, Named, Outcome, Suite, assert_close, built, can_run, launcher};
use crate::{corpuscle, named, number};
use corpuscle::Backend;
use serde_json::Value;

const MELT: &str = "md --json --input tests/data/melt864.data --steps 100 --thermo 10";

fn assert_matches_lammps(lines: &[Value], tolerance: f64) {
    let table: Vec<Vec<_>> = include_str!("../data/thermo.csv").lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(lines.len(), table.len());
    for (line, row) in lines.iter().zip(&table[1..]) {
        for (key, expected) in table[0].iter().zip(row) {
            assert_close(number(line, key), expected.parse().unwrap(), tolerance, (key, row[0]));
        }
        assert_eq!(line["particles"], 864);
    }
}

fn matches_lammps(backend: Backend, ranks: usize) {
    for (precision, tolerance) in [("f64", 1e-9), ("mixed", 1e-4), ("f32", 1e-3)] {
        let lines = corpuscle(backend, ranks, &format!("{MELT} --precision {precision}")).json();
        assert_matches_lammps(&lines, tolerance);
        let last = &lines[lines.len() - 1];
        assert!(
            last["backend"] == backend.to_string() && last["ranks"] == ranks && last.get("step").is_none(),
            "{last}"
        );
        assert!(
            ["atom_steps_per_second", "threads", "device_bytes"].iter().all(|key| number(last, key) > 0.0),
            "{last}"
        );
    }
}

fn matches_lammps_over_tcp() {
    let mut command = launcher(built("corpuscle"), Backend::Mirror, 3);
    command.envs([("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "tcp,self"), ("OMPI_MCA_btl_tcp_if_include", "lo")]);
    assert_matches_lammps(&Outcome::of(command.args(MELT.split(' '))).json(), 1e-9);
}

fn the_melt_is_the_same_everywhere(backend: Backend, ranks: usize) {
    let arguments = "md --json --cells 5 --steps 45 --thermo 20 --rebuild-every 10";
    let [lines, plain] =
        [(backend, ranks), (Backend::Cpu, 1)].map(|(backend, ranks)| corpuscle(backend, ranks, arguments).json());
    assert_eq!(lines[..4].iter().map(|line| number(line, "step")).collect::<Vec<_>>(), [0.0, 20.0, 40.0, 45.0]);
    assert_close(number(&lines[0], "potential_energy"), -6.7733681, 1e-7, "the crystal");
    assert_close(number(&lines[0], "temperature"), 1.44, 1e-12, "the start");
    assert_close(number(&lines[3], "pressure"), number(&plain[3], "pressure"), 1e-10, "the end");
    assert_eq!((&lines[0]["pairs"], &lines[4]["list_builds"]), (&(500 * 27).into(), &5.into()));
}

fn a_run_repeats_bit_for_bit(backend: Backend, ranks: usize) {
    let [first, second] = [(); 2].map(|()| corpuscle(backend, ranks, "md --json --cells 8 --steps 30").json());
    assert_eq!(first[..2], second[..2]);
}

fn the_example_melts(backend: Backend, ranks: usize) {
    let output = Outcome::of(launcher(built("examples/md"), backend, ranks).args(["5", "60"])).succeeds();
    let energies: Vec<f64> =
        output.lines().map(|line| line.split_whitespace().nth(4).unwrap().parse().unwrap()).collect();
    assert!(energies.len() == 3 && energies[0] == -6.7733681 && (-5.9..-5.5).contains(&energies[2]), "{output}");
}

fn mistakes_get_one_line() {
    for (arguments, cause) in [
        ("", "subcommand"),
        ("md --backend metal", "`metal` is not a back end"),
        ("md --steps -3", "--steps"),
        ("md --dt nan", "--dt"),
        ("md --cutoff 0", "--cutoff"),
        ("md --cutoff 1e9", "over the limit"),
        ("md --skin -1", "the skin is -1"),
        ("md --cells 0", "--cells"),
        ("md --cells 5000", "over the limit"),
        ("md --threads 0", "threads"),
        ("md --precision f16", "f64, f32"),
        ("md --rebuild-every 0", "--rebuild-every"),
        ("md --stesp 3", "--stesp"),
        ("md --input nowhere.data", "nowhere.data: No such file"),
        ("md --input tests", "tests: Is a directory"),
        ("md --input tests/data/thermo.csv", "thermo.csv: line 2"),
        ("md --cells 4 --dt 1", "not finite"),
    ] {
        let outcome = corpuscle(Backend::Cpu, 1, arguments);
        outcome.fails_with(cause);
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
    }
}

fn mistakes_get_one_line_from_all_ranks() {
    corpuscle(Backend::Cpu, 3, "md --input nowhere.data").fails_with("nowhere.data: No such file");
    corpuscle(Backend::Cpu, 3, "md --cells many").fails_with("--cells");
}

fn f32_notes_a_box_that_it_cannot_resolve() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pair.data");
    for (origin, precision, notes) in [(1e5, "f32", 1), (1e5, "f64", 0), (100.0, "f32", 0)] {
        let faces = ["x", "y", "z"].map(|axis| format!("{origin} {} {axis}lo {axis}hi\n", origin + 8.0)).concat();
        let atoms = [1, 2].map(|id| format!("{id} 1 {} {origin} {origin}\n", origin + 1.2 * f64::from(id))).concat();
        std::fs::write(&path, format!("A pair\n\n2 atoms\n1 atom types\n{faces}\nAtoms # atomic\n\n{atoms}")).unwrap();
        let outcome = corpuscle(Backend::Cpu, 1, &format!("md --input {} --precision {precision}", path.display()));
        assert_eq!(outcome.stderr.matches("note: f32 cannot resolve this box").count(), notes, "{outcome:?}");
        outcome.succeeds();
    }
}

/// Without a cap on the threads that really start, this runs into the time limit.
fn thousands_of_threads_give_the_same_melt() {
    let [many, one] = [4096, 1].map(|threads| {
        corpuscle(Backend::Cpu, 1, &format!("md --json --cells 3 --steps 500 --reproducible --threads {threads}"))
            .json()
    });
    assert_eq!(many[..2], one[..2]);
    assert_eq!(
        corpuscle(Backend::Cpu, 1, "md --json --cells 3 --steps 500 --threads 4096").json()[1]["particles"],
        108
    );
}

/// The variables stand in for MPICH's `mpiexec` and for `srun` without PMIx, which leave each process alone.
fn another_librarys_launcher_is_refused() {
    let advice = if cfg!(feature = "mpi") { "launch with that library's own `mpirun`" } else { "`--features mpi`" };
    for variable in ["PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let md = |ranks| {
            Outcome::of(launcher(built("corpuscle"), Backend::Cpu, 1).env(variable, ranks).args(["md", "--cells", "3"]))
        };
        md("3").fails_with(advice);
        md("1").succeeds();
    }
}

fn a_missing_gpu_is_named() {
    let mut command = launcher(built("corpuscle"), Backend::Cuda, 1);
    let cause = if cfg!(feature = "cuda-unversioned") { "no CUDA GPU" } else { "no CUDA support" };
    Outcome::of(command.env("CUDA_VISIBLE_DEVICES", "").arg("md")).fails_with(cause);
}

fn info_names_the_selection() {
    let lines = corpuscle(Backend::Auto, 1, "info --json").json();
    assert_eq!(lines[0]["backend"], if can_run(Backend::Cuda, 1) { "cuda" } else { "cpu" });
    assert_eq!(lines[0]["mpi"].is_string(), cfg!(feature = "mpi"));
    assert!(corpuscle(Backend::Cpu, 1, "info").succeeds().contains("vector_instructions"));
}

pub fn add(suite: &mut Suite) {
    let tests: Named<fn(Backend, usize)> =
        named![the_melt_is_the_same_everywhere, a_run_repeats_bit_for_bit, the_example_melts];
    for backend in BACKENDS {
        for ranks in 1..=4 {
            suite.test(format!("matches_lammps::{backend}::{ranks}_ranks"), can_run(backend, ranks), move || {
                matches_lammps(backend, ranks)
            });
        }
        for (&(name, test), ranks) in tests.iter().flat_map(|test| [(test, 1), (test, 3)]) {
            suite.test(format!("{name}::{backend}::{ranks}_ranks"), can_run(backend, ranks), move || {
                test(backend, ranks)
            });
        }
    }
    suite.plain(named![
        mistakes_get_one_line,
        f32_notes_a_box_that_it_cannot_resolve,
        thousands_of_threads_give_the_same_melt,
        another_librarys_launcher_is_refused,
        a_missing_gpu_is_named,
        info_names_the_selection
    ]);
    suite.test("matches_lammps_over_tcp", can_run(Backend::Cpu, 3), matches_lammps_over_tcp);
    suite.test("mistakes_get_one_line_from_all_ranks", can_run(Backend::Cpu, 3), mistakes_get_one_line_from_all_ranks);
}
