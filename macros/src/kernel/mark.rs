//! The attributes that ask the launch to supply a parameter.

use syn::{Attribute, PatType};

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Id,
    Image,
    Index,
    Near,
    Sum,
}

impl Mark {
    /// Takes the mark off a parameter, if it has one.
    pub fn take(parameter: &mut PatType) -> Option<Self> {
        let position = parameter.attrs.iter().position(|attribute| Self::of(attribute).is_some())?;
        Self::of(&parameter.attrs.remove(position))
    }

    fn of(attribute: &Attribute) -> Option<Self> {
        match attribute.path().get_ident()?.to_string().as_str() {
            "id" => Some(Self::Id),
            "image" => Some(Self::Image),
            "index" => Some(Self::Index),
            "near" => Some(Self::Near),
            "sum" => Some(Self::Sum),
            _ => None,
        }
    }
}
