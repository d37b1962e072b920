//! Small values that describe a group.

use super::OrOurs;
use crate::error::{Result, error};
use hdf5_metno::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5_metno::{Attribute, H5Type, Location};

/// No word of the formats is longer.
const LONGEST_WORD: usize = 32;

pub(super) fn set_number<T: H5Type>(place: &Location, name: &str, value: T) -> Result<()> {
    let attribute = place.attr(name).or_else(|_| place.new_attr::<T>().create(name)).ours()?;
    attribute.write_scalar(&value).ours()
}

pub(super) fn set_numbers<T: H5Type>(place: &Location, name: &str, values: &[T]) -> Result<()> {
    place.new_attr_builder().with_data(values).create(name).map(drop).ours()
}

/// Both formats want ASCII of a fixed length. One word is stored as a scalar.
pub(super) fn set_words(place: &Location, name: &str, words: &[&str]) -> Result<()> {
    let length = words.iter().map(|word| word.len()).max().unwrap_or(1);
    let shape = if words.len() == 1 { Vec::new() } else { vec![words.len()] };
    let attribute = place.new_attr_builder().empty_as(TypeDescriptor::FixedAscii(length)).shape(shape).create(name);
    let words = words.iter().map(FixedAscii::<LONGEST_WORD>::from_ascii).collect::<Result<Vec<_>, _>>();
    attribute.ours()?.write_raw(&words.map_err(|cause| error!(Input, "{name}: {cause}"))?).ours()
}

/// A user's own names, in any script.
pub(super) fn set_names(place: &Location, name: &str, names: &[String]) -> Result<()> {
    let names = names.iter().map(|name| name.parse::<VarLenUnicode>()).collect::<Result<Vec<_>, _>>();
    set_numbers(place, name, &names.map_err(|cause| error!(Input, "{name}: {cause}"))?)
}

fn texts_as<T: H5Type + AsRef<[u8]>>(attribute: &Attribute) -> Result<Vec<String>> {
    let texts = attribute.read_raw::<T>().ours()?;
    Ok(texts.iter().map(|text| String::from_utf8_lossy(text.as_ref()).into_owned()).collect())
}

/// The strings of an attribute, however they are stored. There are none if it is missing.
pub(super) fn texts(place: &Location, name: &str) -> Result<Vec<String>> {
    let Ok(attribute) = place.attr(name) else { return Ok(Vec::new()) };
    match attribute.dtype().and_then(|stored| stored.to_descriptor()).ours()? {
        TypeDescriptor::FixedAscii(_) => texts_as::<FixedAscii<LONGEST_WORD>>(&attribute),
        TypeDescriptor::FixedUnicode(_) => texts_as::<FixedUnicode<LONGEST_WORD>>(&attribute),
        TypeDescriptor::VarLenAscii => texts_as::<VarLenAscii>(&attribute),
        TypeDescriptor::VarLenUnicode => texts_as::<VarLenUnicode>(&attribute),
        _ => Err(error!(Input, "the attribute `{name}` is not text")),
    }
}
