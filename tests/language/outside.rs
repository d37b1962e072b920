//! Crates that depend on this one as a user's does.

use crate::common::{Outcome, is_installed};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Whether cargo and the sources are here. On a node that has only a bundle of the tests, they are not.
pub fn can_build() -> bool {
    is_installed("cargo") && Path::new(ROOT).join("Cargo.lock").is_file()
}

pub struct Crate {
    pub folder: PathBuf,
}

impl Crate {
    /// A crate without sources. `tables` is its manifest from the dependencies on.
    pub fn new(name: &str, tables: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(folder.join("src"));
        fs::create_dir_all(folder.join("src/bin")).unwrap();
        let package =
            format!("[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = false");
        fs::write(folder.join("Cargo.toml"), format!("{package}\n{tables}")).unwrap();
        fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self { folder }
    }

    pub fn add_program(&self, name: &str, source: &str) {
        fs::write(self.folder.join(format!("src/bin/{name}.rs")), source).unwrap();
    }

    pub fn cargo(&self, arguments: &str) -> Outcome {
        let mut command = Command::new("cargo");
        command.args(arguments.split(' ')).args(["--offline", "--target-dir", "target"]);
        Outcome::of(command.current_dir(&self.folder))
    }
}
