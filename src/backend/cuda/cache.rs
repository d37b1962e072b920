//! Compiled kernels on disk. A file holds a checksum, its whole key and the machine code, so a bad one is only a miss.

use crate::error::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Returns the machine code that is stored under this key, or else compiles and stores it.
pub(super) fn get_or_compile(key: &str, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(folder) = cache_folder() else { return compile() };
    let path = folder.join(format!("{:016x}.kernel", hash(key)));
    if let Some(cubin) = read(&path, key) {
        return Ok(cubin);
    }
    let cubin = compile()?;
    // A cache that cannot be written costs time, not correctness.
    let _ = write(&folder, &path, key, &cubin);
    Ok(cubin)
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(chosen) = variable("CORPUSCLE_CACHE_DIR") {
        return Some(chosen);
    }
    let all_caches = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(all_caches.join("corpuscle"))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn checksum(key: &str, cubin: &[u8]) -> [u8; 8] {
    hash((key, cubin)).to_le_bytes()
}

fn read(path: &Path, key: &str) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (stored_checksum, rest) = file.split_first_chunk()?;
    let cubin = rest.strip_prefix(key.as_bytes())?;
    (*stored_checksum == checksum(key, cubin)).then(|| cubin.to_vec())
}

/// Ranks share the folder, so the file is written under a name of its own, and then appears whole.
fn write(folder: &Path, path: &Path, key: &str, cubin: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let unique = hash((std::process::id(), std::thread::current().id(), std::time::SystemTime::now()));
    let draft = path.with_extension(format!("{unique:x}"));
    let content = [&checksum(key, cubin), key.as_bytes(), cubin].concat();
    let outcome = fs::write(&draft, content).and_then(|()| fs::rename(&draft, path));
    if outcome.is_err() {
        fs::remove_file(&draft)?;
    }
    outcome
}
