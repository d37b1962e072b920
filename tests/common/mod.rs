//! Runs a test on every back end and under mpirun, and shows it as ignored where the machine lacks what it needs.

#![allow(dead_code)]

mod process;

pub use process::*;

use corpuscle::{Backend, Config, Context, ErrorKind, Hardware, Random, Result, Side};
use libtest_mimic::{Arguments, Trial};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

pub const BACKENDS: [Backend; 3] = [Backend::Cpu, Backend::Mirror, Backend::Cuda];

/// Names the program that a copy of the test binary runs under mpirun, or else how its collective cases' names begin.
pub const PROGRAM: &str = "CORPUSCLE_TEST_PROGRAM";
/// Limits the host's memory for that program.
pub const HOST_BYTES: &str = "CORPUSCLE_TEST_HOST_BYTES";
const FOLDER: &str = "CORPUSCLE_TEST_FOLDER";
const EVERY_CASE: &str = "every case";

static HARDWARE: LazyLock<Hardware> = LazyLock::new(Hardware::detect);

pub type Case = fn(&Context) -> Result<()>;

pub type Named<T> = &'static [(&'static str, T)];

/// Whether the machine can run this back end on this many ranks.
pub fn can_run(backend: Backend, ranks: usize) -> bool {
    static HAS_MPI: LazyLock<bool> = LazyLock::new(|| cfg!(feature = "mpi") && is_installed("mpirun"));
    (backend != Backend::Cuda || HARDWARE.gpus.is_ok() && has_nvrtc()) && (ranks == 1 || *HAS_MPI)
}

pub fn has_nvrtc() -> bool {
    HARDWARE.nvrtc.is_ok()
}

/// A file among the reference data that belongs to others, and so is not in the repository.
pub fn reference(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CORPUSCLE_REFERENCE_DIR").unwrap_or_default()).join(name)
}

/// A folder that all ranks share, and that goes when rank 0 drops it.
pub struct Shared {
    pub path: PathBuf,
    _owner: Option<tempfile::TempDir>,
}

impl Shared {
    pub fn new(context: &Context) -> Result<Self> {
        let owner = (context.rank() == 0).then(tempfile::tempdir).transpose()?;
        let path = context.broadcast(0, &owner.as_ref().map(|owner| owner.path().to_owned()).unwrap_or_default())?;
        Ok(Self { path, _owner: owner })
    }
}

/// Collective: has rank 0 do something while the others wait.
pub fn on_root(context: &Context, work: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
    context.barrier()?;
    (context.rank() == 0).then(work).transpose()?;
    context.barrier()
}

/// The cases of a list, each with its name.
#[macro_export]
macro_rules! named {
    ($($case:path),* $(,)?) => { &[$((stringify!($case), $case as _)),*] };
}

#[derive(Default)]
pub struct Suite {
    trials: Vec<Trial>,
    collective: Vec<(&'static str, Case)>,
    programs: Vec<(&'static str, Case)>,
}

impl Suite {
    pub fn test(&mut self, name: impl Into<String>, is_possible: bool, test: impl FnOnce() + Send + 'static) {
        let run = || {
            test();
            Ok(())
        };
        self.trials.push(Trial::test(name, run).with_ignored_flag(!is_possible));
    }

    pub fn plain(&mut self, tests: &[(&'static str, fn())]) {
        tests.iter().for_each(|&(name, test)| self.test(name, true, test));
    }

    pub fn on(&mut self, backends: &[Backend], is_possible: bool, cases: &[(&'static str, Case)]) {
        for (&(name, case), &backend) in
            cases.iter().flat_map(|case| backends.iter().map(move |backend| (case, backend)))
        {
            self.test(format!("{name}::{backend}"), is_possible && can_run(backend, 1), move || {
                let context = Config::new().backend(backend).threads(2).local().unwrap();
                case(&context).and_then(|()| context.wait()).unwrap();
            });
        }
    }

    /// On every back end, in one process.
    pub fn local(&mut self, cases: &[(&'static str, Case)]) {
        self.on(&BACKENDS, true, cases);
    }

    /// On every back end, in one process and on several counts of ranks.
    pub fn collective(&mut self, is_possible: bool, cases: &[(&'static str, Case)]) {
        self.on(&BACKENDS, is_possible, cases);
        self.collective.extend(cases.iter().filter(|_| is_possible));
    }

    /// Programs that tests start with `job`.
    pub fn programs(&mut self, programs: &[(&'static str, Case)]) {
        self.programs.extend(programs);
    }

    pub fn run(mut self) -> ExitCode {
        if let Ok(wanted) = std::env::var(PROGRAM) {
            let mut cases: Vec<_> = self.programs.iter().filter(|(name, _)| *name == wanted).collect();
            if cases.is_empty() {
                cases.extend(
                    self.collective.iter().filter(|(name, _)| wanted == EVERY_CASE || name.starts_with(&wanted)),
                );
            }
            let host_bytes = std::env::var(HOST_BYTES).map_or(u64::MAX, |bytes| bytes.parse().unwrap());
            // Small pieces put long messages on the path of those over 2 GiB.
            return Config::new().message_chunk_bytes(1 << 16).memory_limit(Side::Host, host_bytes).run(|context| {
                cases.iter().try_for_each(|(name, case)| {
                    if context.rank() == 0 {
                        println!("{name}");
                    }
                    case(context)
                })
            });
        }
        let cases = self.collective.len();
        let jobs = [2, 3, 4].map(|ranks| BACKENDS.map(|backend| (backend, ranks)));
        for (backend, ranks) in
            jobs.into_iter().flatten().chain([(Backend::Cpu, 5), (Backend::Mirror, 8)]).filter(|_| cases > 0)
        {
            self.test(format!("collective_cases::{backend}::{ranks}_ranks"), can_run(backend, ranks), move || {
                assert_eq!(job(EVERY_CASE, backend, ranks).succeeds().lines().count(), cases);
            });
        }
        let mut arguments = Arguments::from_args();
        // Tests start threads and ranks of their own.
        arguments
            .test_threads
            .get_or_insert(std::thread::available_parallelism().map_or(1, usize::from).div_ceil(4).max(2));
        libtest_mimic::run(&arguments, self.trials).exit_code()
    }
}

/// Runs one of `Suite::programs` in new processes.
pub fn job(program: &str, backend: Backend, ranks: usize) -> Outcome {
    job_in(".".as_ref(), program, backend, ranks)
}

/// `job` for a program that works in a folder, which it finds with `given_folder`.
pub fn job_in(folder: &Path, program: &str, backend: Backend, ranks: usize) -> Outcome {
    Outcome::of(launcher(std::env::current_exe().unwrap(), backend, ranks).env(PROGRAM, program).env(FOLDER, folder))
}

pub fn given_folder() -> PathBuf {
    std::env::var_os(FOLDER).unwrap().into()
}

/// Asserts that the result is an error of this kind whose message has this text in it.
#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("no error, but `{text}` was expected") };
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?} is not {kind:?} with `{text}`");
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64, what: impl Debug) {
    assert!((found - expected).abs() <= tolerance, "{what:?}: {found} is not within {tolerance} of {expected}");
}

/// Seeded choices for property tests.
pub struct Dice(pub Random);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Random::new(seed, 0, 0))
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.0.bits() % end as u64) as usize
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.uniform()
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }
}
