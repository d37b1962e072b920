//! The attributes that ask the launch to supply a parameter.

use syn::{Attribute, PatType};

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Id,
    Image,
    Index,
    Near,
    PairData,
    Sum,
}

impl Mark {
    /// Takes the mark off a parameter, if it has one.
    pub fn take(parameter: &mut PatType) -> Option<Self> {
        let position = parameter.attrs.iter().position(|attribute| Self::of(attribute).is_some())?;
        Self::of(&parameter.attrs.remove(position))
    }

    pub fn is_on(parameter: &PatType) -> bool {
        parameter.attrs.iter().any(|attribute| Self::of(attribute).is_some())
    }

    fn of(attribute: &Attribute) -> Option<Self> {
        match attribute.path().get_ident()?.to_string().as_str() {
            "id" => Some(Self::Id),
            "image" => Some(Self::Image),
            "index" => Some(Self::Index),
            "near" => Some(Self::Near),
            "pair_data" => Some(Self::PairData),
            "sum" => Some(Self::Sum),
            _ => None,
        }
    }
}
