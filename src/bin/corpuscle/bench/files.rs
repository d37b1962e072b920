//! Checkpoints and VTK against a plain write of as many bytes, and the reader against LAMMPS's.

use super::process::{command, in_temporary_folder, output};
use super::{Bench, median};
use crate::md::{Atom, melt};
use corpuscle::{CheckpointWriter, Reader, Result, Writer};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

fn bytes_in(folder: &Path) -> Result<u64> {
    let size =
        |entry: fs::DirEntry| if entry.path().is_dir() { bytes_in(&entry.path()) } else { Ok(entry.metadata()?.len()) };
    folder.read_dir()?.map(|entry| size(entry?)).sum()
}

/// Both replace their own last file.
fn against_a_plain_write(
    bench: &mut Bench<'_>,
    case: &str,
    (folder, is_durable): (&Path, bool),
    write: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    fs::create_dir(folder)?;
    write()?;
    let bytes = vec![1; bytes_in(folder)? as usize];
    let mut plain = || {
        let mut file = File::create(folder.join("plain"))?;
        Ok(file.write_all(&bytes).and_then(|()| if is_durable { file.sync_all() } else { Ok(()) })?)
    };
    let [ours, theirs] = bench.race([write, &mut plain])?.map(|seconds| bytes.len() as f64 / seconds / 1e9);
    bench.row(case, ours, (if is_durable { "write and fsync" } else { "write" }, Some(theirs)), 0.7)
}

fn seconds_to_read(bench: &Bench<'_>, path: &Path) -> Result<f64> {
    let start = Instant::now();
    Reader::<Atom<f64>>::new(path).read(bench.context).map(|_| start.elapsed().as_secs_f64())
}

fn in_folder(bench: &mut Bench<'_>, folder: &Path) -> Result<()> {
    let (context, mut atoms) = (bench.context, melt::<f64>(bench.context, 64)?);
    let (count, [checkpoints, vtk, data, script]) =
        (atoms.len() as f64, ["checkpoints", "vtk", "melt.data", "read.in"].map(|name| folder.join(name)));
    let mut save = || CheckpointWriter::new(context, &checkpoints)?.add("atoms", &mut atoms)?.commit();
    against_a_plain_write(bench, "checkpoint of 1048576 atoms, GB/s", (&checkpoints, true), &mut save)?;
    let mut draw = || Writer::new(vtk.join("atoms.pvtp")).write(&mut atoms);
    against_a_plain_write(bench, "VTK of 1048576 atoms, GB/s", (&vtk, false), &mut draw)?;

    Writer::new(&data).write(&mut atoms)?;
    fs::write(&script, format!("read_data \"{}\"\n", data.display()))?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        ours.push(count / seconds_to_read(bench, &data)? / 1e6);
        let seconds = |said: String| said.split_once("read_data CPU = ")?.1.split(' ').next()?.parse::<f64>().ok();
        theirs.extend(
            output(command(1, "lmp", "-log none -in").arg(&script))?
                .and_then(seconds)
                .map(|seconds| count / seconds / 1e6),
        );
    }
    let (ours, theirs) = (median(ours), (!theirs.is_empty()).then(|| median(theirs)));
    bench.row("data file of 1048576 atoms, M atoms/s", ours, ("lmp", theirs), 1.0)?;
    let mut atoms = melt::<f64>(context, 136)?;
    let count = Writer::new(&data).write(&mut atoms).map(|()| atoms.len() as f64)?;
    drop(atoms);
    bench.row(
        "data file of 10061824 atoms, M atoms/s",
        count / seconds_to_read(bench, &data)? / 1e6,
        ("that of 1048576", Some(ours)),
        0.7,
    )
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    in_temporary_folder(|folder| in_folder(bench, folder))
}
