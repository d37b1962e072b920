//! Names a process, so that a later one can tell whether it still runs.

use std::fmt;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Process {
    /// A hash of the machine, its boot, the container and the user. It is 0 where there is no `/proc`.
    machine: u32,
    pid: u32,
    /// The clock ticks from the boot to its start, which tell it from a later process with the same pid.
    start: u64,
}

pub(super) enum Liveness {
    Running,
    Ended,
    /// It belongs to another machine.
    Unknown,
}

fn this_machine() -> io::Result<u32> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let own = fs::metadata("/proc/self")?;
    Ok(crc32fast::hash(format!("{boot} {} {}", own.dev(), own.uid()).as_bytes()))
}

impl Process {
    pub fn current() -> Self {
        Self::look_up("self").ok().flatten().unwrap_or_default()
    }

    /// The process with this entry in `/proc`, unless it has ended.
    fn look_up(entry: &str) -> io::Result<Option<Self>> {
        let machine = this_machine()?;
        let status = match fs::read(format!("/proc/{entry}/stat")) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            status => String::from_utf8_lossy(&status?).into_owned(),
        };
        // The line is `PID (NAME) STATE ...`, where the name may hold anything, and the start is the 22nd field.
        let (pid, _) = status.split_once(' ').ok_or(ErrorKind::InvalidData)?;
        let (_, after_name) = status.rsplit_once(") ").ok_or(ErrorKind::InvalidData)?;
        let start = after_name.split(' ').nth(19).ok_or(ErrorKind::InvalidData)?;
        let pid = pid.parse().map_err(io::Error::other)?;
        let start = start.parse().map_err(io::Error::other)?;
        let is_zombie = after_name.starts_with('Z');
        Ok((!is_zombie).then_some(Self { machine, pid, start }))
    }

    pub fn liveness(self) -> Liveness {
        if this_machine().ok() != Some(self.machine) {
            return Liveness::Unknown;
        }
        match Self::look_up(&self.pid.to_string()) {
            Ok(found) if found == Some(self) => Liveness::Running,
            Ok(_) => Liveness::Ended,
            Err(_) => Liveness::Unknown,
        }
    }

    /// The reverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        let (machine, rest) = text.split_once('-')?;
        let (pid, start) = rest.split_once('-')?;
        let machine = u32::from_str_radix(machine, 16).ok()?;
        let process = Self { machine, pid: pid.parse().ok()?, start: start.parse().ok()? };
        (process.to_string() == text).then_some(process)
    }
}

impl fmt::Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:08x}-{}-{}", self.machine, self.pid, self.start)
    }
}
