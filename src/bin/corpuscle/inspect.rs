//! `corpuscle inspect`

use crate::md::Reading;
use corpuscle::cli::Report;
use corpuscle::{Contents, Context, Result};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Settings {
    /// A checkpoint or a folder of them, a LAMMPS data file, or extended XYZ
    #[arg(value_name = "PATH")]
    input: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let items = corpuscle::inspect(context, &settings.input, settings.reading.atom_style, settings.reading.frame)?;
    let particles = || items.iter().filter(|item| item.kind == "particles");
    let main = particles().next().or(items.iter().find(|item| item.kind != "state")).cloned().unwrap_or_default();
    let properties =
        |item: &Contents| item.properties.iter().map(|(name, of)| format!("{name}: {of}")).collect::<Vec<_>>();
    let describe = |item: &Contents| match item.kind.as_str() {
        "state" => format!("{} (state)", item.name),
        kind => format!("{} ({kind} of {} with {})", item.name, item.count, properties(item).join(", ")),
    };
    let mut summary = json!({
        "particles": particles().map(|item| item.count).sum::<u64>(),
        "box": {"origin": main.origin, "edges": main.edges, "periodic": main.periodic},
        "properties": properties(&main),
    });
    if settings.input.is_dir() {
        summary["items"] = items.iter().map(describe).collect();
    } else {
        (summary["format"], summary["frames"]) =
            (main.name.into(), if main.frames.is_empty() { vec![main.count] } else { main.frames }.into());
    }
    report.summary(&summary)
}
