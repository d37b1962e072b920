//! `corpuscle bench`: each speed target, as a ratio to its baseline.
//!
//! A group is a function that measures some cases and prints a row for each. To add one, list it in `GROUPS`.

#[cfg(feature = "cuda-unversioned")]
mod bare_cuda;
mod barostat;
mod dynamics;
mod edges;
mod examples;
mod fields;
mod files;
mod loops;
mod metals;
mod molecules;
mod network;
mod particle_mesh;
#[cfg(feature = "cuda-unversioned")]
mod primitives;
mod process;
mod published;
mod sorts;
mod stencils;
mod table;
mod timing;
#[cfg(feature = "cuda-unversioned")]
mod transfers;
mod uneven;

use clap::Args;
use corpuscle::cli::Report;
use corpuscle::{Backend, Context, Error, ErrorKind, Result};
use serde_json::json;

#[derive(Args)]
pub struct Settings {
    /// Run only these groups; the default is all that suit the back end
    #[arg(value_name = "GROUP")]
    groups: Vec<String>,
}

/// What a group measures on, and prints to.
struct Bench<'a> {
    context: &'a Context,
    report: &'a mut Report,
}

struct Group {
    name: &'static str,
    backend: Backend,
    run: fn(&mut Bench<'_>) -> Result<()>,
}

const GROUPS: &[Group] = &[
    #[cfg(feature = "cuda-unversioned")]
    Group { name: "transfers", backend: Backend::Cuda, run: transfers::run },
    #[cfg(feature = "cuda-unversioned")]
    Group { name: "primitives", backend: Backend::Cuda, run: primitives::run },
    Group { name: "sorts", backend: Backend::Cuda, run: sorts::run },
    Group { name: "stencils", backend: Backend::Cuda, run: stencils::on_gpu },
    Group { name: "md", backend: Backend::Cuda, run: dynamics::on_gpu },
    Group { name: "network", backend: Backend::Cuda, run: network::run },
    Group { name: "metals", backend: Backend::Cuda, run: metals::on_gpu },
    Group { name: "molecules", backend: Backend::Cuda, run: molecules::run },
    Group { name: "uneven", backend: Backend::Cuda, run: uneven::on_gpu },
    Group { name: "edges", backend: Backend::Cuda, run: edges::run },
    Group { name: "particle-mesh", backend: Backend::Cuda, run: particle_mesh::run },
    Group { name: "fields", backend: Backend::Cuda, run: fields::run },
    Group { name: "examples", backend: Backend::Cuda, run: examples::run },
    Group { name: "dam-break", backend: Backend::Cuda, run: examples::dam_break },
    Group { name: "loops", backend: Backend::Cpu, run: loops::run },
    Group { name: "stencils", backend: Backend::Cpu, run: stencils::on_cpu },
    Group { name: "md", backend: Backend::Cpu, run: dynamics::on_cpu },
    Group { name: "metals", backend: Backend::Cpu, run: metals::on_cpu },
    Group { name: "uneven", backend: Backend::Cpu, run: uneven::on_cpu },
    Group { name: "scaling", backend: Backend::Cpu, run: dynamics::scaling },
    Group { name: "files", backend: Backend::Cpu, run: files::run },
    Group { name: "rebuild", backend: Backend::Cpu, run: examples::rebuild },
];

/// The groups that were asked for, in the order of `GROUPS`.
fn select_groups(context: &Context, wanted: &[String]) -> Result<Vec<&'static Group>> {
    let refuse = |message: &str| Err(Error::new(ErrorKind::Input, message));
    if context.ranks() > 1 {
        return refuse("the benchmarks start their own ranks: run them without mpirun");
    }
    let backend = context.backend();
    let mut groups: Vec<_> = GROUPS.iter().filter(|group| group.backend == backend).collect();
    if groups.is_empty() {
        return refuse("the benchmarks need --backend cpu or cuda");
    }
    let names: Vec<_> = groups.iter().map(|group| group.name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return refuse(&format!("`{unknown}` is not a group for {backend}: choose from {}", names.join(", ")));
    }
    if !wanted.is_empty() {
        groups.retain(|group| wanted.iter().any(|name| name == group.name));
    }
    Ok(groups)
}

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let groups = select_groups(context, &settings.groups)?;
    report.widen("case", 50);
    report.widen("against", 24);
    for group in groups {
        (group.run)(&mut Bench { context, report })?;
    }
    report.summary(&json!({"device": context.device_name(), "threads": context.threads()}))
}
