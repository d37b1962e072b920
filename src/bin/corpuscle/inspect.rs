//! `corpuscle inspect`

use crate::md::{Reading, Style};
use corpuscle::cli::Report;
use corpuscle::{Contents, Context, Result};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Settings {
    /// A checkpoint or a folder of them, a LAMMPS data file or dump, extended XYZ, or H5MD
    #[arg(value_name = "PATH")]
    input: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

fn properties_of(item: &Contents) -> Vec<String> {
    item.properties.iter().map(|(name, type_name)| format!("{name}: {type_name}")).collect()
}

fn describe(item: &Contents) -> String {
    match item.kind.as_str() {
        "state" => format!("{} (state)", item.name),
        kind => format!("{} ({kind} of {} with {})", item.name, item.count, properties_of(item).join(", ")),
    }
}

/// The item whose box and properties are shown: the first particles, or else the first container.
fn main_item(items: &[Contents]) -> Contents {
    let particles = items.iter().find(|item| item.kind == "particles");
    let container = items.iter().find(|item| item.kind != "state");
    particles.or(container).cloned().unwrap_or_default()
}

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let path = &settings.input;
    let frame = settings.reading.frame;
    let items = match &settings.reading.atom_style {
        Some(Style::Plain(style)) => corpuscle::inspect(context, path, Some(*style), frame)?,
        Some(Style::HybridOf(styles)) => corpuscle::inspect_hybrid(context, path, styles, frame)?,
        None => corpuscle::inspect(context, path, None, frame)?,
    };
    let main = main_item(&items);
    let particles: u64 = items.iter().filter(|item| item.kind == "particles").map(|item| item.count).sum();
    let mut summary = json!({
        "particles": particles,
        "box": {"origin": main.origin, "edges": main.edges, "periodic": main.periodic},
        "properties": properties_of(&main),
    });
    if settings.input.is_dir() {
        summary["items"] = items.iter().map(describe).collect();
    } else {
        for tuples in items.iter().filter(|item| item.kind == "tuples") {
            summary[&tuples.name] = tuples.count.into();
        }
        summary["format"] = main.name.into();
        summary["frames"] = if main.frames.is_empty() { json!([main.count]) } else { json!(main.frames) };
    }
    report.summary(&summary)
}
