//! `corpuscle info`

use corpuscle::cli::Report;
use corpuscle::{Context, Hardware, Result};
use serde_json::json;

pub fn run(context: &Context, report: &mut Report) -> Result<()> {
    let Hardware { vector_instructions, gpus, nvrtc, .. } = Hardware::detect();
    let obstacle = gpus.as_ref().err().or(nvrtc.as_ref().err()).map(ToString::to_string);
    let backends = ["cpu", "mirror", "cuda"];
    report.summary(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "backends": backends[..if obstacle.is_none() { 3 } else { 2 }],
        "backend": context.backend().to_string(),
        "device": context.device_name(),
        "gpus": gpus.unwrap_or_default(),
        "nvrtc": nvrtc.ok(),
        "cuda_unavailable": obstacle,
        "vector_instructions": vector_instructions,
        "threads": context.threads(),
        "ranks": context.ranks(),
        "mpi": context.mpi_library(),
        "cuda_aware_mpi": context.mpi_is_cuda_aware(),
    }))
}
