//! A folder in which `corpuscle md` runs, on the real file system or on a stand-in for a network's.

use crate::common::{Outcome, built, launcher};
use corpuscle::Backend;
use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Variables of file_system.c, without their prefix.
pub type Behaviour<'a> = &'a [(&'a str, &'a str)];

pub struct Workspace {
    folder: tempfile::TempDir,
    stand_in: Option<tempfile::TempDir>,
}

/// A run without end, which is killed on drop.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Workspace {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), stand_in: None }
    }

    /// It needs `cc`.
    pub fn with_stand_in() -> Self {
        let build = tempfile::tempdir().unwrap();
        fs::write(build.path().join("stand_in.c"), include_str!("file_system.c")).unwrap();
        let flags = "-shared -fPIC stand_in.c -o stand_in.so -ldl";
        Outcome::of(Command::new("cc").args(flags.split(' ')).current_dir(&build)).succeeds();
        Self { stand_in: Some(build), ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn prepare(&self, command: &mut Command, arguments: &str, behaviour: Behaviour<'_>) {
        command.args(["md", "--json"]).args(arguments.split_whitespace());
        if !arguments.contains("--thermo") {
            command.args(["--thermo", "0"]);
        }
        self.put_inside(command, behaviour);
    }

    /// Has a command run in the folder.
    pub fn put_inside(&self, command: &mut Command, behaviour: Behaviour<'_>) {
        command.current_dir(&self.folder);
        if let Some(build) = &self.stand_in {
            command.env("LD_PRELOAD", build.path().join("stand_in.so"));
        }
        for (name, value) in behaviour {
            command.env(format!("STAND_IN_{name}"), value);
        }
    }

    pub fn md_with(&self, ranks: usize, arguments: &str, behaviour: Behaviour<'_>) -> Outcome {
        let mut command = launcher(built("corpuscle"), Backend::Cpu, ranks);
        self.prepare(&mut command, arguments, behaviour);
        Outcome::of(&mut command)
    }

    pub fn md(&self, ranks: usize, arguments: &str) -> Outcome {
        self.md_with(ranks, arguments, &[])
    }

    /// Returns after its first report.
    pub fn start(&self, arguments: &str, behaviour: Behaviour<'_>) -> Running {
        let mut command = Command::new(built("corpuscle"));
        self.prepare(&mut command, &format!("--backend cpu --threads 1 --steps 100000000 {arguments}"), behaviour);
        let mut run = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        // One byte at a time, so that later reports stay in the pipe.
        BufReader::with_capacity(1, run.0.stdout.as_mut().unwrap()).lines().next().expect("the run starts").unwrap();
        run
    }

    /// The step and the number of atoms that a restart starts with.
    pub fn restart_from(&self, path: &str) -> [u64; 2] {
        let report = self.md(1, &format!("--restart {path} --steps 0")).json().remove(0);
        ["step", "particles"].map(|key| report[key].as_u64().unwrap())
    }

    /// The names in a folder, in order and with spaces between them.
    pub fn listing(&self, folder: &str) -> String {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    }

    /// Every file with its bytes.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn collect(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for entry in folder.read_dir().unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    collect(&path, files);
                } else {
                    files.insert(path.clone(), fs::read(path).unwrap());
                }
            }
        }
        let mut files = BTreeMap::new();
        collect(self.folder.path(), &mut files);
        files
    }
}

/// Waits for a running job to get somewhere.
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("the job did not get there within a minute");
}
