//! Checkpoints, VTK and HDF5 against a plain write of as many bytes, and the reader against LAMMPS's.

use super::Bench;
use super::process::{command, in_temporary_folder, number_after, output_if_installed};
use super::table::Baseline;
use super::timing::{gb_per_second, median, median_if_any};
use crate::md::{Atom, Dynamics, ForcePrecision, melt};
use corpuscle::{CheckpointWriter, Context, Neighbors, Reader, Result, Writer};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

/// A melt has `4 cells^3` atoms.
const CELLS_FOR_A_MILLION: u32 = 64;
const CELLS_FOR_TEN_MILLION: u32 = 136;

/// How far the data has to get before a write counts as done.
#[derive(Clone, Copy, PartialEq)]
enum Durability {
    PageCache,
    Disk,
    /// The same, at the end of a file that grows with each write.
    AppendedOnDisk,
}

fn bytes_in(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in folder.read_dir()? {
        let entry = entry?;
        bytes += if entry.path().is_dir() { bytes_in(&entry.path())? } else { entry.metadata()?.len() };
    }
    Ok(bytes)
}

/// Times `write`, which puts its files in the new `folder`. Both it and the plain write replace their own last files, or
/// both append to them.
fn against_a_plain_write(
    bench: &mut Bench<'_>,
    case: &str,
    folder: &Path,
    durability: Durability,
    mut write: impl FnMut() -> Result<()>,
) -> Result<()> {
    fs::create_dir(folder)?;
    write()?;
    let bytes = vec![1; bytes_in(folder)? as usize];
    let mut plain_write = || {
        let appends = durability == Durability::AppendedOnDisk;
        let mut file =
            File::options().create(true).write(true).append(appends).truncate(!appends).open(folder.join("plain"))?;
        file.write_all(&bytes)?;
        if durability != Durability::PageCache {
            file.sync_all()?;
        }
        Ok(())
    };
    let seconds = bench.time_in_turns([&mut write, &mut plain_write])?;
    let [ours, theirs] = seconds.map(|seconds| gb_per_second(bytes.len(), seconds));
    let name = match durability {
        Durability::PageCache => "write",
        Durability::Disk => "write and fsync",
        Durability::AppendedOnDisk => "append and fsync",
    };
    bench.print_rate(case, ours, Baseline { name, rate: Some(theirs), target: 0.7 })
}

/// The millions of atoms a second at which the library reads a data file.
fn reading_rate(context: &Context, data_file: &Path, atoms: usize) -> Result<f64> {
    let start = Instant::now();
    // The name keeps the particles until the time has been taken.
    let _particles = Reader::<Atom<f64>>::new(data_file).read(context)?;
    Ok(atoms as f64 / start.elapsed().as_secs_f64() / 1e6)
}

/// Returns our rate.
fn reading_against_lammps(bench: &mut Bench<'_>, data_file: &Path, atoms: usize) -> Result<f64> {
    let script = data_file.with_file_name("read.in");
    fs::write(&script, format!("read_data \"{}\"\n", data_file.display()))?;
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..3 {
        ours.push(reading_rate(bench.context, data_file, atoms)?);
        let output = output_if_installed(command("lmp", "-log none -in").arg(&script))?;
        if let Some(seconds) = output.and_then(|output| number_after("read_data CPU = ", &output)) {
            theirs.push(atoms as f64 / seconds / 1e6);
        }
    }
    let rate = median(ours);
    let lammps = Baseline { name: "lmp", rate: median_if_any(theirs), target: 1.0 };
    bench.print_rate("data file of 1048576 atoms, M atoms/s", rate, lammps)?;
    Ok(rate)
}

/// A file ten times as large should be read at nearly the same rate.
fn reading_a_large_file(bench: &mut Bench<'_>, data_file: &Path, rate_of_a_million: f64) -> Result<()> {
    let mut atoms = melt::<f64>(bench.context, CELLS_FOR_TEN_MILLION)?;
    Writer::new(data_file).write(&mut atoms)?;
    let count = atoms.len();
    drop(atoms);
    let rate = reading_rate(bench.context, data_file, count)?;
    let baseline = Baseline { name: "that of 1048576", rate: Some(rate_of_a_million), target: 0.7 };
    bench.print_rate("data file of 10061824 atoms, M atoms/s", rate, baseline)
}

/// Frames of a series, from atoms in the order of their cells, as a run has them. A frame is synced before it counts.
fn hdf5_frames(bench: &mut Bench<'_>, folder: &Path) -> Result<()> {
    let atoms = melt::<f64>(bench.context, CELLS_FOR_A_MILLION)?;
    let mut atoms = Dynamics::new(atoms, Neighbors::within(2.5), 0.005, ForcePrecision::Full)?.atoms;
    for (name, extension) in [("H5MD", "h5md"), ("VTKHDF", "vtkhdf")] {
        let folder = folder.join(extension);
        let mut series = Writer::new(folder.join("atoms").with_extension(extension));
        let mut time = 0.0;
        let write_frame = || {
            time += 1.0;
            series.write_frame(time, &mut atoms)
        };
        against_a_plain_write(
            bench,
            &format!("{name} of 1048576 atoms, GB/s"),
            &folder,
            Durability::AppendedOnDisk,
            write_frame,
        )?;
    }
    Ok(())
}

fn run_in(bench: &mut Bench<'_>, folder: &Path) -> Result<()> {
    let context = bench.context;
    let mut atoms = melt::<f64>(context, CELLS_FOR_A_MILLION)?;

    let checkpoints = folder.join("checkpoints");
    let save = || CheckpointWriter::new(context, &checkpoints)?.add("atoms", &mut atoms)?.commit();
    against_a_plain_write(bench, "checkpoint of 1048576 atoms, GB/s", &checkpoints, Durability::Disk, save)?;

    let vtk = folder.join("vtk");
    let write_vtk = || Writer::new(vtk.join("atoms.pvtp")).write(&mut atoms);
    against_a_plain_write(bench, "VTK of 1048576 atoms, GB/s", &vtk, Durability::PageCache, write_vtk)?;

    if cfg!(feature = "hdf5") {
        hdf5_frames(bench, folder)?;
    }

    let data_file = folder.join("melt.data");
    Writer::new(&data_file).write(&mut atoms)?;
    let rate = reading_against_lammps(bench, &data_file, atoms.len())?;
    reading_a_large_file(bench, &data_file, rate)
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    in_temporary_folder(|folder| run_in(bench, folder))
}
