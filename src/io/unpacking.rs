//! The bytes of a file, which may be packed with gzip.

use super::format::is_gzipped;
use flate2::bufread::MultiGzDecoder;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// Numbers as text shrink to a third, and those of a perfect crystal to a twentieth. A file that shrinks far more than that
/// is made to exhaust whoever reads it.
const LARGEST_RATIO: u64 = 200;
/// So much is harmless at any ratio.
const HARMLESS_BYTES: u64 = 16 << 20;

/// Counts what has been taken from a file.
struct CountingReader {
    file: BufReader<File>,
    bytes: u64,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&length| self.bytes += length as u64)
    }
}

impl BufRead for CountingReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.bytes += length as u64;
        self.file.consume(length);
    }
}

struct Unpacked {
    decoder: MultiGzDecoder<CountingReader>,
    bytes: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|cause| match cause.raw_os_error() {
            Some(_) => cause,
            None => io::Error::other(format!("it is named `.gz`, but gzip cannot unpack it: {cause}")),
        })?;
        self.bytes += length as u64;
        if self.bytes > HARMLESS_BYTES + LARGEST_RATIO * self.decoder.get_ref().bytes {
            let advice = "if it is meant to, unpack it first";
            return Err(io::Error::other(format!("it unpacks to over {LARGEST_RATIO} times its size: {advice}")));
        }
        Ok(length)
    }
}

pub(super) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    if !is_gzipped(path) {
        return Ok(Box::new(file));
    }
    let packed = CountingReader { file: BufReader::with_capacity(1 << 16, file), bytes: 0 };
    Ok(Box::new(Unpacked { decoder: MultiGzDecoder::new(packed), bytes: 0 }))
}
