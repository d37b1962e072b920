//! Compiled kernels on disk. A file holds a checksum, its whole key and the image, so a bad one is only a miss.

use crate::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_CACHE_HOME").or_else(|| env::home_dir().map(|home| home.join(".cache")));
    variable("CORPUSCLE_CACHE_DIR").or_else(|| shared().map(|cache| cache.join("corpuscle")))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn read(path: &Path, key: &str) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (checksum, rest) = file.split_first_chunk()?;
    let image = rest.strip_prefix(key.as_bytes())?;
    (u64::from_le_bytes(*checksum) == hash((key, image))).then(|| image.to_vec())
}

/// Ranks share the folder, so the file appears whole or not at all.
fn write(folder: &Path, path: &Path, key: &str, image: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let unique = hash((std::process::id(), std::thread::current().id(), std::time::SystemTime::now()));
    let partial = path.with_extension(format!("{unique:x}"));
    let content = [&hash((key, image)).to_le_bytes(), key.as_bytes(), image].concat();
    fs::write(&partial, content).and_then(|()| fs::rename(&partial, path)).or_else(|_| fs::remove_file(&partial))
}

pub(super) fn get_or_make(key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(folder) = folder() else { return make() };
    let path = folder.join(format!("{:016x}.kernel", hash(key)));
    if let Some(image) = read(&path, key) {
        return Ok(image);
    }
    let image = make()?;
    // A cache that cannot be written costs time, not correctness.
    let _ = write(&folder, &path, key, &image);
    Ok(image)
}
