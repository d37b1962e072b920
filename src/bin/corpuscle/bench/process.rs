//! Runs that are processes of their own, as a user's would be.

use corpuscle::{Error, ErrorKind, Result};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

pub fn command(ranks: usize, program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(if ranks > 1 { "mpirun".as_ref() } else { program.as_ref() });
    if ranks > 1 {
        command.args(["-n", &ranks.to_string()]).arg(program);
    }
    // This process is an MPI job of its own, which its children must not join.
    let is_inherited = |name: &str| {
        !["OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "OMPI_APP", "PMIX_", "ORTE_"]
            .iter()
            .any(|own| name.starts_with(own))
    };
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_inherited(&name.to_string_lossy())));
    command.args(arguments.split_whitespace()).stdin(Stdio::null());
    command
}

pub fn failure(command: &Command, cause: &str) -> Error {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    Error::new(ErrorKind::Io, format!("`{}` failed: {cause}", words.join(" ")))
}

/// `None` if the program is not installed.
pub fn output(command: &mut Command) -> Result<Option<String>> {
    match command.output() {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(output) if !output.status.success() => {
            let said = String::from_utf8_lossy(&output.stderr);
            // mpirun puts a rule above its messages.
            let first = said.lines().find(|line| line.contains(char::is_alphabetic));
            let error = said.lines().find(|line| line.starts_with("error")).or(first);
            Err(failure(command, error.unwrap_or("it gave no reason")))
        }
        output => Ok(Some(String::from_utf8_lossy(&output?.stdout).into())),
    }
}

/// The last line of a program that prints JSON.
pub fn summary(command: &mut Command) -> Result<Value> {
    let last = output(command.arg("--json"))?.and_then(|output| serde_json::from_str(output.lines().last()?).ok());
    last.ok_or_else(|| failure(command, "it is not installed, or reported nothing"))
}

pub fn number(summary: &Value, key: &str) -> f64 {
    summary[key].as_f64().unwrap_or(f64::NAN)
}

/// Lends a new folder, and removes it afterwards.
pub fn in_temporary_folder<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let folder = std::env::temp_dir().join(format!("corpuscle-bench-{}", std::process::id()));
    std::fs::create_dir(&folder)?;
    let outcome = work(&folder);
    std::fs::remove_dir_all(folder).map_err(Error::from).and(outcome)
}
