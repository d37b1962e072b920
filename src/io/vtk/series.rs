//! A `.pvd` file, which lists frames by their time. The frames lie in a folder beside it.

use super::{OPERATION, escaped, opening, stem};
use crate::error::require;
use crate::io::disk::{Draft, at, on_root};
use crate::{Context, Result};
use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;

const ENTRY: &str = "<DataSet timestep=\"";
const CLOSING: &str = "</Collection>\n</VTKFile>\n";

#[derive(Debug)]
pub(in crate::io) struct Series {
    frames: usize,
    /// Where the closing starts, on rank 0.
    end: u64,
}

impl Series {
    /// Collective: starts the file, with the frames that it has from before a time, if one is given.
    pub fn start(context: &Context, path: &Path, keeps_before: Option<f64>) -> Result<Self> {
        let (frames, end) = on_root(context, OPERATION, || {
            let old = if keeps_before.is_some() && path.exists() {
                at(path, fs::read_to_string(path))?
            } else {
                String::new()
            };
            let mut text = opening("Collection") + "<Collection>\n";
            require!(
                old.is_empty() || old.starts_with(&text),
                "{}: this series is another program's, so it cannot be continued",
                path.display()
            );
            let time = |line: &str| line.strip_prefix(ENTRY)?.split('"').next()?.parse::<f64>().ok();
            let kept = old
                .split_inclusive('\n')
                .filter(|line| line.ends_with("/>\n") && time(line).is_some_and(|time| Some(time) < keeps_before));
            let frames = kept.map(|line| text += line).count();
            Draft::with(path, &format!("{text}{CLOSING}"))?.publish().map(|()| (frames, text.len() as u64))
        })?;
        Ok(Self { frames: context.comm.agree(OPERATION, Ok(frames))?, end })
    }

    /// Collective: has `write` make a frame at the path that it gets, and then lists that.
    pub fn add(
        &mut self,
        context: &Context,
        path: &Path,
        (time, extension): (f64, &str),
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let folder = format!("{}_frames", stem(path)?);
        let (name, folder) = (format!("{folder}/{:06}.{extension}", self.frames), path.with_file_name(folder));
        let entry = format!("{ENTRY}{time:?}\" file=\"{}\"/>\n", escaped(&name)?);
        on_root(context, OPERATION, || at(&folder, fs::create_dir_all(&folder)))?;
        write(&path.with_file_name(name))?;
        let text = format!("{entry}{CLOSING}");
        on_root(context, OPERATION, || {
            at(
                path,
                OpenOptions::new().write(true).open(path).and_then(|file| file.write_all_at(text.as_bytes(), self.end)),
            )
        })?;
        (self.frames, self.end) = (self.frames + 1, self.end + entry.len() as u64);
        Ok(())
    }
}
