//! Values as bytes, for messages and checkpoints. Only this module names bincode.
//!
//! An aggregate is its scalars in order. A list is its length and its items, and a host-only value its length and its
//! bincode.

use super::aggregate::{Aggregate, Exporter, Importer, from_bytes, to_bytes};
use crate::error::{Result, error};
use bincode::config::legacy;
use bincode::error::EncodeError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Makes room for more bytes. A `Vec` that grew by itself would abort the process where there is none.
pub fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    let all = bytes.len().saturating_add(more);
    bytes.try_reserve(more).map_err(|_| error!(OutOfMemory, "out of host memory: cannot pack {all} bytes"))
}

/// Bytes that fail to grow, and do not abort, where there is no memory.
struct FallibleBytes(Vec<u8>);

impl bincode::enc::write::Writer for FallibleBytes {
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.try_reserve(bytes.len()).map_err(|_| EncodeError::UnexpectedEnd)?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// The bincode of any serde value.
pub fn serialize<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let name = std::any::type_name::<T>();
    let mut bytes = FallibleBytes(Vec::new());
    match bincode::serde::encode_into_writer(value, &mut bytes, legacy()) {
        Ok(()) => Ok(bytes.0),
        Err(EncodeError::UnexpectedEnd) => Err(error!(OutOfMemory, "out of host memory: cannot serialise `{name}`")),
        Err(cause) => Err(error!(Input, "cannot serialise `{name}`: {cause}")),
    }
}

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// Reads what [`serialize`] has written. It must take all of the bytes.
pub fn deserialize<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Without a limit near the input's size, a wrong length would abort the process. A limit has to be a constant.
    let decoded = if bytes.len() < 16 * MIB {
        bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 64 * MIB }>())
    } else if bytes.len() < GIB {
        bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 4 * GIB }>())
    } else {
        bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 1024 * GIB }>())
    };
    let name = std::any::type_name::<T>();
    match decoded {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok((_, used)) => Err(error!(Input, "cannot deserialise `{name}`: it takes {used} of {} bytes", bytes.len())),
        Err(cause) => Err(error!(Input, "cannot deserialise `{name}`: {cause}")),
    }
}

/// Adds an aggregate at the end of the bytes.
pub fn write<T: Aggregate>(value: &T, bytes: &mut Vec<u8>) -> Result<()> {
    let mut encoder = Encoder { bytes, outcome: Ok(()) };
    value.export(&mut encoder);
    encoder.outcome
}

/// Takes an aggregate off the front of the bytes.
pub fn read<T: Aggregate>(bytes: &mut &[u8]) -> Result<T> {
    let mut decoder = Decoder { bytes, outcome: Ok(()) };
    let mut value = T::zero();
    value.import(&mut decoder);
    *bytes = decoder.bytes;
    decoder.outcome.map(|()| value)
}

struct Encoder<'a> {
    bytes: &'a mut Vec<u8>,
    /// An export cannot stop, so its error waits here.
    outcome: Result<()>,
}

impl Exporter for Encoder<'_> {
    fn flat<T: Aggregate>(&mut self, value: &T) {
        match reserve(self.bytes, T::BYTES) {
            Ok(()) => to_bytes(value, self.bytes),
            Err(cause) => self.outcome = Err(cause),
        }
    }

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        self.flat(&items.len());
        for item in items {
            item.export(self);
        }
    }

    fn host_only<T: Serialize>(&mut self, value: &T) {
        match serialize(value) {
            Ok(bytes) => self.list(&bytes),
            Err(cause) => self.outcome = Err(cause),
        }
    }
}

struct Decoder<'a> {
    /// The bytes that are still to be read.
    bytes: &'a [u8],
    /// An import cannot stop, so its error waits here.
    outcome: Result<()>,
}

impl<'a> Decoder<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.split_off(..count);
        if taken.is_none() {
            self.bytes = &[];
            self.outcome = Err(error!(Input, "a value runs past the end of its data"));
        }
        taken
    }

    fn take_length(&mut self) -> usize {
        let mut length = 0;
        self.flat(&mut length);
        length
    }
}

impl Importer for Decoder<'_> {
    fn flat<T: Aggregate>(&mut self, value: &mut T) {
        if let Some(read) = self.take(T::BYTES).and_then(from_bytes) {
            *value = read;
        }
    }

    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>) {
        let len = self.take_length();
        items.clear();
        // The length may be wrong, so the list grows only as its items arrive.
        while items.len() < len && self.outcome.is_ok() {
            let mut item = T::zero();
            item.import(self);
            if items.try_reserve(1).is_err() {
                self.outcome = Err(error!(OutOfMemory, "out of host memory: cannot unpack a list of {len} items"));
                return;
            }
            items.push(item);
        }
    }

    fn host_only<T: DeserializeOwned>(&mut self, value: &mut T) {
        let len = self.take_length();
        if let Some(bytes) = self.take(len)
            && self.outcome.is_ok()
        {
            match deserialize(bytes) {
                Ok(read) => *value = read,
                Err(cause) => self.outcome = Err(cause),
            }
        }
    }
}
