//! Runs that are processes of their own, as a user's would be.

use corpuscle::{Error, ErrorKind, Result};
use serde_json::Value;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// This process is an MPI job of its own. A child that inherited variables with these prefixes would join it.
const MPI_JOB_VARIABLES: [&str; 6] = ["OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "OMPI_APP", "PMIX_", "ORTE_"];

/// A command with `arguments` split at white space.
pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    command_on_ranks(1, program, arguments)
}

/// The same, under mpirun if there are several ranks.
pub fn command_on_ranks(ranks: usize, program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = if ranks > 1 {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["-n", &ranks.to_string()]).arg(program);
        mpirun
    } else {
        Command::new(program)
    };
    command.env_clear();
    for (name, value) in std::env::vars_os() {
        if !MPI_JOB_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env(name, value);
        }
    }
    command.args(arguments.split_whitespace()).stdin(Stdio::null());
    command
}

fn failure(command: &Command, cause: &str) -> Error {
    let mut words = vec![command.get_program().to_string_lossy()];
    words.extend(command.get_args().map(OsStr::to_string_lossy));
    Error::new(ErrorKind::Io, format!("`{}` failed: {cause}", words.join(" ")))
}

/// The line of a failed program's standard error that most likely says why.
fn reason_in(stderr: &str) -> &str {
    let error = stderr.lines().find(|line| line.starts_with("error"));
    // mpirun puts a row of dashes above its messages.
    let first_words = stderr.lines().find(|line| line.contains(char::is_alphabetic));
    error.or(first_words).unwrap_or("it gave no reason")
}

/// Runs a command and returns its standard output, or `None` if the program is not installed.
pub fn output_if_installed(command: &mut Command) -> Result<Option<String>> {
    let output = match command.output() {
        Ok(output) => output,
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(cause.into()),
    };
    if !output.status.success() {
        return Err(failure(command, reason_in(&String::from_utf8_lossy(&output.stderr))));
    }
    Ok(Some(String::from_utf8_lossy(&output.stdout).into()))
}

/// The number that follows a label in a program's output.
pub fn number_after(label: &str, output: &str) -> Option<f64> {
    let (_, rest) = output.split_once(label)?;
    rest.split(' ').next()?.parse().ok()
}

/// Runs a command, and returns the seconds from its start to its end.
pub fn seconds_to_run(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    match output_if_installed(command)? {
        Some(_) => Ok(start.elapsed().as_secs_f64()),
        None => Err(failure(command, "it is not installed")),
    }
}

/// Runs a command, and returns the seconds from the first line that it prints to the last.
pub fn seconds_of_output(command: &mut Command) -> Result<f64> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let stdout = child.stdout.take().expect("the output is piped");
    let times: Vec<_> = BufReader::new(stdout).lines().map_while(Result::ok).map(|_| Instant::now()).collect();
    let status = child.wait()?;
    match times[..] {
        [first, .., last] if status.success() => Ok(last.duration_since(first).as_secs_f64()),
        _ => Err(failure(command, "it ended early")),
    }
}

/// The last line that one of our programs prints with `--json`.
pub struct Summary(Value);

impl Summary {
    /// Runs a command with `--json`.
    pub fn of(command: &mut Command) -> Result<Self> {
        let output = output_if_installed(command.arg("--json"))?.unwrap_or_default();
        let last_line = output.lines().last().unwrap_or_default();
        serde_json::from_str(last_line)
            .map(Self)
            .map_err(|_| failure(command, "it is not installed, or reported nothing"))
    }

    /// It is NaN if the key is missing.
    pub fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap_or(f64::NAN)
    }

    /// The speed of `corpuscle md`.
    pub fn million_atom_steps_per_second(&self) -> f64 {
        self.number("atom_steps_per_second") / 1e6
    }
}

/// Calls `work` with a new folder, and removes that afterwards, also after an error.
pub fn in_temporary_folder<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let folder = std::env::temp_dir().join(format!("corpuscle-bench-{}", std::process::id()));
    std::fs::create_dir(&folder)?;
    let outcome = work(&folder);
    std::fs::remove_dir_all(folder)?;
    outcome
}
