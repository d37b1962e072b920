//! The cache of compiled kernels, in every state that a shared folder gets into.

use crate::common::{Outcome, Suite, built, can_run, has_nvrtc, launcher};
use corpuscle::Backend;
use std::fs;
use std::path::Path;

fn a_spoilt_cache_does_no_harm(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let ranks = if can_run(backend, 3) { 3 } else { 1 };
    let run = |cache: &Path| {
        let mut command = launcher(built("examples/gray_scott"), backend, ranks);
        command.args(["--json", "--n", "9"]).env("CORPUSCLE_CACHE_DIR", cache).env("CORPUSCLE_CHECK_CUDA", "1");
        Outcome::of(&mut command).json()[0]["state_hash"].clone()
    };
    // The ranks write the same entries at the same time.
    let hash = run(folder.path());
    let entries: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect();
    assert!(entries.len() >= 3 && entries.iter().all(|(_, path)| path.extension().unwrap() == "kernel"));
    for (k, (whole, path)) in entries.iter().enumerate() {
        let mut flipped = whole.clone();
        let other = &entries[(k + 1) % entries.len()].0;
        flipped[whole.len() - 200] ^= 4;
        fs::write(path, [&flipped[..], &whole[..whole.len() / 2], other][k % 3]).unwrap();
    }
    assert_eq!(run(folder.path()), hash);
    assert!(entries.iter().all(|(whole, path)| fs::read(path).unwrap() == *whole));
    // Not even root can make a folder inside a file.
    assert_eq!(run(&entries[0].1.join("cache")), hash);
}

pub fn add(suite: &mut Suite) {
    for backend in [Backend::Mirror, Backend::Cuda] {
        suite.test(format!("a_spoilt_cache_does_no_harm::{backend}"), has_nvrtc() && can_run(backend, 1), move || {
            a_spoilt_cache_does_no_harm(backend)
        });
    }
}
