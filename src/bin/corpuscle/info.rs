//! `corpuscle info`: what this machine and this build offer, and what a run would use.

use corpuscle::cli::Report;
use corpuscle::{Context, Hardware, Result};
use serde_json::json;

pub fn run(context: &Context, report: &mut Report) -> Result<()> {
    let Hardware { vector_instructions, gpus, nvrtc, .. } = Hardware::detect();
    let why_no_cuda = match (&gpus, &nvrtc) {
        (Err(cause), _) | (_, Err(cause)) => Some(cause.to_string()),
        _ => None,
    };
    let mut backends = vec!["cpu", "mirror"];
    if why_no_cuda.is_none() {
        backends.push("cuda");
    }
    report.summary(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "backends": backends,
        "backend": context.backend().to_string(),
        "device": context.device_name(),
        "gpus": gpus.unwrap_or_default(),
        "nvrtc": nvrtc.ok(),
        "cuda_unavailable": why_no_cuda,
        "vector_instructions": vector_instructions,
        "threads": context.threads(),
        "ranks": context.ranks(),
        "mpi": context.mpi_library(),
        "cuda_aware_mpi": context.mpi_is_cuda_aware(),
    }))
}
