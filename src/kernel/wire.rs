//! Values as bytes, for messages and checkpoints. Only this module names bincode.
//!
//! An aggregate is its scalars in order. A list is its length and its items, and a host-only value its length and its
//! bincode.

use super::aggregate::{Aggregate, from_bytes, to_bytes};
use super::nested::{Sink, Source};
use crate::Result;
use crate::error::error;
use bincode::config::legacy;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn serialize<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(value, legacy())
        .map_err(|cause| error!(Input, "cannot serialise `{}`: {cause}", std::any::type_name::<T>()))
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
        to_bytes(value, self.0);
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
