//! Values as bytes, for messages and checkpoints. Only this module names bincode.
//!
//! An aggregate is its scalars in order. A list is its length and its items, and a host-only value its length and its
//! bincode.

use super::aggregate::{Aggregate, from_bytes, to_bytes};
use super::nested::{Sink, Source};
use crate::Result;
use crate::error::error;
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
struct Growing(Vec<u8>);

impl bincode::enc::write::Writer for Growing {
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.try_reserve(bytes.len()).map_err(|_| EncodeError::UnexpectedEnd)?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

pub fn serialize<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let name = std::any::type_name::<T>();
    let mut bytes = Growing(Vec::new());
    match bincode::serde::encode_into_writer(value, &mut bytes, legacy()) {
        Ok(()) => Ok(bytes.0),
        Err(EncodeError::UnexpectedEnd) => Err(error!(OutOfMemory, "out of host memory: cannot serialise `{name}`")),
        Err(cause) => Err(error!(Input, "cannot serialise `{name}`: {cause}")),
    }
}

pub fn deserialize<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Without a limit near the input's size, a wrong length would abort the process.
    let decoded = match bytes.len() {
        0..0x100_0000 => bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 1 << 26 }>()),
        0x100_0000..0x4000_0000 => bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 1 << 32 }>()),
        _ => bincode::serde::decode_from_slice(bytes, legacy().with_limit::<{ 1 << 40 }>()),
    };
    let name = std::any::type_name::<T>();
    match decoded {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok((_, used)) => Err(error!(Input, "cannot deserialise `{name}`: it takes {used} of {} bytes", bytes.len())),
        Err(cause) => Err(error!(Input, "cannot deserialise `{name}`: {cause}")),
    }
}

struct Writer<'a>(&'a mut Vec<u8>, Result<()>);

impl Sink for Writer<'_> {
    fn flat<T: Aggregate>(&mut self, value: &T) {
        match reserve(self.0, T::BYTES) {
            Ok(()) => to_bytes(value, self.0),
            Err(cause) => self.1 = Err(cause),
        }
    }

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        Sink::flat(self, &items.len());
        items.iter().for_each(|item| item.export(self));
    }

    fn host_only<T: Serialize>(&mut self, value: &T) {
        match serialize(value) {
            Ok(bytes) => self.list(&bytes),
            Err(cause) => self.1 = Err(cause),
        }
    }
}

struct Reader<'a>(&'a [u8], Result<()>);

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        let taken = self.0.split_off(..bytes);
        if taken.is_none() {
            *self = Self(&[], Err(error!(Input, "a value runs past the end of its data")));
        }
        taken
    }

    fn length(&mut self) -> usize {
        self.take(8).and_then(from_bytes).unwrap_or(0)
    }
}

impl Source for Reader<'_> {
    fn flat<T: Aggregate>(&mut self, value: &mut T) {
        self.take(T::BYTES).and_then(from_bytes).into_iter().for_each(|read| *value = read);
    }

    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>) {
        let len = self.length();
        items.clear();
        while items.len() < len && self.1.is_ok() {
            let mut item = T::zero();
            item.import(self);
            if items.try_reserve(1).is_err() {
                self.1 = Err(error!(OutOfMemory, "out of host memory: cannot unpack a list of {len} items"));
                return;
            }
            items.push(item);
        }
    }

    fn host_only<T: DeserializeOwned>(&mut self, value: &mut T) {
        let len = self.length();
        match self.take(len).filter(|_| self.1.is_ok()).map(deserialize) {
            Some(Ok(read)) => *value = read,
            Some(Err(cause)) => self.1 = Err(cause),
            None => {}
        }
    }
}

pub fn write<T: Aggregate>(value: &T, bytes: &mut Vec<u8>) -> Result<()> {
    let mut writer = Writer(bytes, Ok(()));
    value.export(&mut writer);
    writer.1
}

/// Takes a value off the front.
pub fn read<T: Aggregate>(bytes: &mut &[u8]) -> Result<T> {
    let (mut reader, mut value) = (Reader(bytes, Ok(())), T::zero());
    value.import(&mut reader);
    *bytes = reader.0;
    reader.1.map(|()| value)
}
