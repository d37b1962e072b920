//! The examples `eam` and `silicon` against LAMMPS, with the skin checked. Rates are in millions of atom-steps a second.

use super::Bench;
use super::dynamics::lammps_seconds;
use super::examples::find_example;
use super::process::{Summary, command};
use super::published::Published;
use super::table::Baseline;
use super::timing::{median, median_if_any, median_of_three};
use corpuscle::Result;
use std::path::{Path, PathBuf};

const GPU_STEPS: u32 = 300;
const CPU_STEPS: u32 = 100;
const CPU_TURNS: usize = 3;

struct Metal {
    example: &'static str,
    /// The file among LAMMPS's potentials that the example needs, if any.
    table: Option<&'static str>,
    atoms_per_cell: u32,
    gpu_cells: u32,
    cpu_cells: u32,
    /// What LAMMPS with Kokkos reaches on an H100, and the multiple of it to reach.
    lammps_on_h100: f64,
    gpu_target: f64,
    /// The same model in LAMMPS.
    lattice: &'static str,
    model: &'static str,
    temperature: f64,
}

const METALS: [Metal; 2] = [
    Metal {
        example: "eam",
        table: Some("Cu_u3.eam"),
        atoms_per_cell: 4,
        gpu_cells: 64,
        cpu_cells: 20,
        lammps_on_h100: 330.0,
        gpu_target: 3.03,
        lattice: "fcc 3.615",
        model: "pair_style eam\npair_coeff 1 1 Cu_u3.eam\ntimestep 0.005",
        temperature: 1600.0,
    },
    Metal {
        example: "silicon",
        table: None,
        atoms_per_cell: 8,
        gpu_cells: 50,
        cpu_cells: 16,
        lammps_on_h100: 548.0,
        gpu_target: 2.0,
        lattice: "diamond 5.431",
        model: "pair_style sw\npair_coeff * * Si.sw Si\nmass 1 28.06\ntimestep 0.001",
        temperature: 1000.0,
    },
];

/// The folder in which LAMMPS looks for its potentials.
pub fn potentials_folder() -> PathBuf {
    std::env::var_os("LAMMPS_POTENTIALS").unwrap_or("/usr/share/lammps/potentials".into()).into()
}

impl Metal {
    fn atoms(&self, cells: u32) -> u32 {
        self.atoms_per_cell * cells.pow(3)
    }

    /// The path of the example, or `None` and a note if it cannot run.
    fn find(&self) -> Result<Option<PathBuf>> {
        if let Some(table) = self.table.filter(|table| !potentials_folder().join(table).is_file()) {
            eprintln!("note: the example {} is left out: set LAMMPS_POTENTIALS to a folder with {table}", self.example);
            return Ok(None);
        }
        find_example(self.example)
    }

    fn rate(&self, program: &Path, flags: &str) -> Result<f64> {
        let mut run = command(program, &format!("--thermo 0 {flags}"));
        if let Some(table) = self.table {
            run.arg("--potential").arg(potentials_folder().join(table));
        }
        Ok(Summary::of(&mut run)?.million_atom_steps_per_second())
    }

    /// It is `None` if LAMMPS is not installed.
    fn lammps_rate(&self, ranks: usize) -> Result<Option<f64>> {
        let Self { lattice, model, temperature, cpu_cells: cells, .. } = self;
        let script = format!(
            "units metal\nlattice {lattice}\nregion cube block 0 {cells} 0 {cells} 0 {cells}\ncreate_box 1 cube\n\
             create_atoms 1 box\n{model}\nvelocity all create {temperature} 1 loop geom\nneighbor 1 bin\n\
             neigh_modify every 1 delay 0 check yes\nfix verlet all nve\nrun {CPU_STEPS}"
        );
        let million_atom_steps = f64::from(self.atoms(*cells) * CPU_STEPS) / 1e6;
        Ok(lammps_seconds(ranks, "-sf opt", &script)?.map(|seconds| million_atom_steps / seconds))
    }
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    for metal in METALS {
        let Some(program) = metal.find()? else { continue };
        let flags = format!("--backend cuda --steps {GPU_STEPS} --cells {}", metal.gpu_cells);
        let rate = median_of_three(|_| metal.rate(&program, &flags))?;
        let published = Published::on_h100_only(metal.lammps_on_h100);
        let lammps = bench.published("LAMMPS with Kokkos", published, metal.gpu_target);
        let case = format!("{} of {}, M atom-steps/s", metal.example, metal.atoms(metal.gpu_cells));
        bench.print_rate(&case, rate, lammps)?;
    }
    Ok(())
}

/// LAMMPS gets a rank for each of our threads. The two programs take turns, so that they meet the same noise.
pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    for metal in METALS {
        let Some(program) = metal.find()? else { continue };
        for (name, threads) in [("one core", 1), ("two threads", 2)] {
            let flags = format!("--backend cpu --threads {threads} --steps {CPU_STEPS} --cells {}", metal.cpu_cells);
            let mut ours = Vec::new();
            let mut theirs = Vec::new();
            for _ in 0..CPU_TURNS {
                ours.push(metal.rate(&program, &flags)?);
                theirs.extend(metal.lammps_rate(threads)?);
            }
            let baseline = Baseline { name: "lmp -sf opt", rate: median_if_any(theirs), target: 1.2 };
            let case = format!("{} of {}, {name}, M atom-steps/s", metal.example, metal.atoms(metal.cpu_cells));
            bench.print_rate(&case, median(ours), baseline)?;
        }
    }
    Ok(())
}
