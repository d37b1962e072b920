//! Starts programs, alone or under mpirun.

use corpuscle::Backend;
use serde_json::Value;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

/// Turns a hang into a failure.
const SECONDS: &str = "300";

pub fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// The command, or an example as `examples/NAME`, from the build that this test belongs to.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.is_file(), "{} is missing: `cargo build --bins --examples` makes it", path.display());
    path
}

pub fn mpirun(program: impl AsRef<OsStr>, ranks: usize) -> Command {
    let mut command = Command::new("timeout");
    command.args([SECONDS, "mpirun", "-n", &ranks.to_string()]).arg(program).env("CORPUSCLE_THREADS", "1");
    command.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
    command.envs(["OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_mpi_yield_when_idle"].map(|name| (name, "1")));
    command.env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
    command
}

pub fn launcher(program: impl AsRef<OsStr>, backend: Backend, ranks: usize) -> Command {
    let mut command = if ranks > 1 { mpirun(program.as_ref(), ranks) } else { Command::new("timeout") };
    if ranks == 1 {
        command.arg(SECONDS).arg(program).env("CORPUSCLE_THREADS", "2");
    }
    command.env("CORPUSCLE_BACKEND", backend.to_string());
    command
}

const ANNOUNCEMENT: &str = "a fault follows at ";

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// Tells the test that started this job when it goes wrong, so that the time to start and compile does not count.
pub fn announce_fault() {
    let line = format!("{ANNOUNCEMENT}{}\n", now().as_secs_f64());
    eprint!("{line}");
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
    ended: Duration,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let start = Instant::now();
        let output = command.stdin(Stdio::null()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            time: start.elapsed(),
            ended: now(),
        }
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.code == Some(0), "exit code {:?}\n{}\n{}", self.code, self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.succeeds().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// `fails_with`, within 10 s of `announce_fault`.
    #[track_caller]
    pub fn fails_promptly_with(&self, text: &str) {
        self.fails_with(text);
        let announced = self.stderr.lines().find_map(|line| line.strip_prefix(ANNOUNCEMENT)?.parse().ok());
        let waited = self.ended.saturating_sub(Duration::from_secs_f64(announced.expect("no fault was announced")));
        assert!(waited < Duration::from_secs(10), "the job ended {waited:?} after its fault");
    }

    /// Asserts a failure that is not a hang, with exactly one line of error that has this text in it.
    #[track_caller]
    pub fn fails_with(&self, text: &str) {
        let errors: Vec<_> = self.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        assert!(!matches!(self.code, Some(0 | 101 | 124)), "exit code {:?}\n{}", self.code, self.stderr);
        assert!(errors.len() == 1 && errors[0].contains(text), "expected one error with `{text}`:\n{}", self.stderr);
    }
}
