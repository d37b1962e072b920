//! `corpuscle md` stopped, killed and started again.

use crate::common::{BACKENDS, Dice, Outcome, Suite, assert_close, built, can_run, is_installed};
use crate::{corpuscle, named, number};
use corpuscle::Backend;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub const MELT: &str = "md --json --input tests/data/melt864.data";

fn a_restart_goes_on_as_the_run_would_have(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let ranks = if can_run(backend, 3) { [2, 3] } else { [1, 1] };
    let whole = corpuscle(backend, 1, &format!("{MELT} --dt 0.004")).json();
    let frames = format!("--trajectory {at}/run.xyz --every 20");
    corpuscle(
        backend,
        ranks[0],
        &format!("{MELT} --dt 0.004 --steps 70 --checkpoint {at} --checkpoint-every 50 {frames}"),
    )
    .succeeds();
    let rest =
        corpuscle(backend, ranks[1], &format!("md --json --restart {at}/checkpoint-000001 --steps 50 {frames}")).json();
    for key in ["step", "pairs", "temperature", "potential_energy", "pressure"] {
        assert_close(number(&rest[1], key), number(&whole[2], key), 1e-9, key);
    }
    let text = std::fs::read_to_string(folder.path().join("run.xyz")).unwrap();
    let steps: Vec<_> = text
        .lines()
        .filter_map(|line| Some((line.split_once("Time=")?.1.parse::<f64>().unwrap() / 0.004).round()))
        .collect();
    assert_eq!((steps, text.lines().count()), (vec![0.0, 20.0, 40.0, 50.0, 60.0, 80.0, 100.0], 7 * 866));
    let contents = corpuscle(backend, ranks[1], &format!("inspect --json {at}")).json().remove(0);
    assert!(
        contents["particles"] == 864
            && contents["properties"][1] == "v: [f64; 3]"
            && contents["box"]["periodic"][2] == true,
        "{contents}"
    );
    corpuscle(backend, 1, &format!("md --restart {at} --precision f32"))
        .fails_with("its property `x` is `[f64; 3]`, not `[f32; 3]`");
}

/// Starts a run without end, and returns it with the step of its first report.
fn started(arguments: &str, preloaded: Option<&Path>) -> (Child, f64) {
    let arguments = format!("md --json --backend cpu --threads 1 --thermo 0 --steps 100000000 {arguments}");
    let mut command = Command::new(built("corpuscle"));
    command.args(arguments.split(' ')).envs(preloaded.map(|library| ("LD_PRELOAD", library)));
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().expect("the run starts").unwrap();
    (child, number(&serde_json::from_str(&line).unwrap(), "step"))
}

fn a_killed_run_always_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let mut dice = Dice::new(7);
    let at = folder.path().display();
    let mut last = 0.0;
    let mut killed_amid_a_write = 0;
    corpuscle(Backend::Cpu, 1, &format!("md --reproducible --cells 3 --steps 0 --checkpoint {at}")).succeeds();
    for _ in 0..50 {
        let (mut child, step) =
            started(&format!("--reproducible --restart {at} --checkpoint {at} --checkpoint-every 1"), None);
        std::thread::sleep(Duration::from_micros(dice.below(40_000) as u64));
        child.kill().and_then(|()| child.wait()).unwrap();
        let names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let unfinished = names.filter(|name| name.ends_with(".partial")).count();
        assert!(unfinished <= 1);
        killed_amid_a_write += unfinished;
        assert!(std::mem::replace(&mut last, step) <= step);
    }
    let end =
        corpuscle(Backend::Cpu, 1, &format!("md --json --reproducible --restart {at} --steps 0")).json().remove(0);
    let unbroken =
        corpuscle(Backend::Cpu, 1, &format!("md --json --reproducible --cells 3 --thermo 0 --steps {}", end["step"]))
            .json();
    assert!(killed_amid_a_write > 0 && end == unbroken[1], "{killed_amid_a_write} {end}");
}

/// LAMMPS drifts by 3.5e-3 on the same input.
fn a_long_run_keeps_its_atoms_energy_and_memory() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("last.xyz");
    let run = |steps| {
        corpuscle(Backend::Cpu, 2, &format!("{MELT} --steps {steps} --thermo 1000 --output {}", output.display()))
            .json()
    };
    let short = run(1000);
    let long = run(100_000);
    let energy = |line| number(line, "potential_energy") + number(line, "kinetic_energy");
    long[..101].iter().for_each(|line| assert_close(energy(line), energy(&long[0]), 6e-3, line));
    assert!(number(&long[101], "device_bytes") < 1.25 * number(&short[2], "device_bytes"));
    assert!(
        std::fs::read_to_string(output)
            .unwrap()
            .lines()
            .skip(2)
            .map(|row| row.split(' ').nth(4).unwrap().parse())
            .eq((1..=864).map(Ok))
    );
}

fn sigterm_writes_a_checkpoint(preloaded: Option<&Path>) {
    let folder = tempfile::tempdir().unwrap();
    let (child, _) = started(&format!("--cells 4 --checkpoint {}", folder.path().display()), preloaded);
    assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    let lines: Vec<serde_json::Value> =
        output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    let restarted =
        corpuscle(Backend::Cpu, 1, &format!("md --json --steps 0 --restart {}", folder.path().display())).json();
    assert!(lines[1]["terminated"] == true && lines[0]["step"] == restarted[0]["step"], "{lines:?}");
}

/// Some network libraries under MPI install such a handler when they are loaded.
fn sigterm_outranks_a_handler_that_exits() {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <signal.h>\n#include <unistd.h>\nauto earlier = signal(SIGTERM, _exit);";
    std::fs::write(folder.path().join("exits.cpp"), source).unwrap();
    let flags = "-shared -fPIC exits.cpp -o exits.so";
    Outcome::of(Command::new("g++").args(flags.split(' ')).current_dir(&folder)).succeeds();
    sigterm_writes_a_checkpoint(Some(&folder.path().join("exits.so")));
}

fn what_cannot_be_written_fails_before_the_run() {
    for (arguments, cause) in [
        ("--output nowhere/final.data", "nowhere/final.data: its folder does not exist"),
        ("--output a.xyz --trajectory ./a.xyz", "--trajectory would overwrite"),
        ("--checkpoint tests/data/checkpoint-v1", "is itself a checkpoint"),
        ("--output final.txt", "must end in .pvtp or .xyz"),
        ("--trajectory run.data", "must end in .pvd or .xyz"),
        ("--checkpoint tests/data/thermo.csv/saved", "thermo.csv/saved: Not a directory"),
        ("--checkpoint-every 5", "--checkpoint"),
    ] {
        corpuscle(Backend::Cpu, 1, &format!("md --cells 3 --steps 100000000 {arguments}")).fails_with(cause);
    }
    corpuscle(Backend::Cpu, 1, "md --restart tests/data").fails_with("no complete checkpoint");
}

pub fn add(suite: &mut Suite) {
    for backend in BACKENDS {
        suite.test(format!("a_restart_goes_on_as_the_run_would_have::{backend}"), can_run(backend, 1), move || {
            a_restart_goes_on_as_the_run_would_have(backend)
        });
    }
    let is_fast = !cfg!(debug_assertions) && can_run(Backend::Cpu, 2);
    suite.test("a_long_run_keeps_its_atoms_energy_and_memory", is_fast, a_long_run_keeps_its_atoms_energy_and_memory);
    suite.test("sigterm_writes_a_checkpoint", true, || sigterm_writes_a_checkpoint(None));
    suite.test("sigterm_outranks_a_handler_that_exits", is_installed("g++"), sigterm_outranks_a_handler_that_exits);
    suite.plain(named![a_killed_run_always_restarts, what_cannot_be_written_fails_before_the_run]);
}
