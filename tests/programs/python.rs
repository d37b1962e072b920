//! The module of examples/python, with forces from NumPy and PyTorch.

use crate::common::{BACKENDS, Outcome, Suite, assert_close, can_run, is_installed, launcher};
use crate::{corpuscle, number};
use corpuscle::Backend;
use std::path::{Path, PathBuf};
use std::process::Command;

const EXAMPLE: &str = "examples/python";
const INPUT: &str = "tests/data/melt864.data";

/// `cargo test --workspace` builds it beside this binary.
fn module() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libcorpuscle_md.so")
}

fn has_package(name: &str) -> bool {
    let search = format!("import importlib.util as util; assert util.find_spec('{name}')");
    is_installed("python3") && Outcome::of(Command::new("python3").args(["-c", &search])).code == Some(0)
}

fn python(backend: Backend, ranks: usize, arguments: &str) -> Outcome {
    let installed = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(module(), installed.path().join("corpuscle_md.abi3.so")).unwrap();
    let inherited = std::env::var("PYTHONPATH").unwrap_or_default();
    let mut command = launcher("python3", backend, ranks);
    command.env("PYTHONPATH", format!("{}:{EXAMPLE}:{inherited}", installed.path().display()));
    Outcome::of(command.env("OMP_NUM_THREADS", "1").arg("-B").args(arguments.split(' ')))
}

fn python_forces_match_the_command(library: &str, backend: Backend, ranks: usize) {
    let flags = "--steps 60 --thermo 1";
    let expected = corpuscle(Backend::Cpu, 1, &format!("md --json --input {INPUT} {flags}")).json();
    let lines = python(backend, ranks, &format!("{EXAMPLE}/md.py {INPUT} --forces {library} {flags}")).json();
    assert_eq!(lines.len(), 61);
    for (line, expected) in lines.iter().zip(&expected) {
        for key in ["step", "particles", "potential_energy", "kinetic_energy"] {
            assert_close(number(line, key), number(expected, key), 1e-9, (key, line));
        }
        assert_eq!(number(line, "edges"), 2.0 * number(expected, "pairs"));
    }
    // Several ranks may pass their messages through the host. One number for each atom would be 3,456 bytes or more.
    if ranks == 1 {
        let moved = lines.windows(2).map(|step| number(&step[1], "bytes_moved") - number(&step[0], "bytes_moved"));
        assert!(moved.clone().all(|bytes| bytes < 1000.0), "{:?}", moved.collect::<Vec<_>>());
    }
}

fn case(name: &str, backend: Backend, ranks: usize) -> Outcome {
    python(backend, ranks, &format!("tests/programs/python_models.py {name}"))
}

pub fn add(suite: &mut Suite) {
    let has_module = module().is_file() && Path::new(EXAMPLE).is_dir();
    let has_numpy = has_module && has_package("numpy");
    let has_torch = has_module && has_package("torch");
    let with_numpy = [(Backend::Cpu, 1), (Backend::Cpu, 2), (Backend::Mirror, 1), (Backend::Mirror, 3)];
    let with_numpy = with_numpy.map(|(backend, ranks)| ("numpy", has_numpy, backend, ranks));
    let with_torch = BACKENDS.into_iter().flat_map(|backend| [1, 2].map(|ranks| ("torch", has_torch, backend, ranks)));
    for (library, is_there, backend, ranks) in with_numpy.into_iter().chain(with_torch) {
        let name = format!("python_forces_match_the_command::{library}::{backend}::{ranks}_ranks");
        suite.test(name, is_there && can_run(backend, ranks), move || {
            python_forces_match_the_command(library, backend, ranks)
        });
    }
    for name in ["arrays_outlive_the_simulation", "old_libraries_lend_and_take", "wrong_results_are_refused"] {
        suite.test(format!("python::{name}"), has_numpy, move || drop(case(name, Backend::Cpu, 1).succeeds()));
    }
    for (name, is_there) in [("the_page_runs_with_numpy", has_numpy), ("the_page_runs_with_torch", has_torch)] {
        suite.test(format!("python::{name}"), has_numpy && is_there, move || {
            drop(case(name, Backend::Cpu, 1).succeeds())
        });
    }
    suite.test("python::an_exception_on_one_rank_ends_the_job", has_numpy && can_run(Backend::Cpu, 2), || {
        case("one_rank_raises", Backend::Cpu, 2).fails_with("ValueError: no weights")
    });
}
