//! What the columns of the Atoms section mean.

use crate::error::{error, require};
use crate::{Error, Result};
use std::fmt;
use std::str::FromStr;

/// The columns of a LAMMPS data file's Atoms section. Three image flags may follow those listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AtomStyle {
    /// `id type x y z`
    Atomic,
    /// `id type charge x y z`
    Charge,
    /// `id type diameter density x y z`
    Sphere,
}

const STYLES: [(AtomStyle, &str); 3] =
    [(AtomStyle::Atomic, "atomic"), (AtomStyle::Charge, "charge"), (AtomStyle::Sphere, "sphere")];

/// LAMMPS's other styles, some with as many columns as one of ours.
const OTHER_STYLES: &str = "amoeba angle body bond bpm dielectric dipole dpd edpd electron ellipsoid full hybrid line \
                            mdpd molecular oxdna peri rheo smd sph spin tdpd template tri wavepacket";

impl FromStr for AtomStyle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = STYLES.iter().find(|(_, name)| *name == text).map(|(style, _)| *style);
        known.ok_or_else(|| {
            error!(Input, "the atom style `{text}` is not supported: only atomic, charge and sphere are")
        })
    }
}

impl fmt::Display for AtomStyle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        STYLES.iter().filter(|(style, _)| style == self).try_for_each(|(_, name)| formatter.pad(name))
    }
}

impl AtomStyle {
    /// The columns between the type and the position.
    pub(super) fn extras(self) -> &'static [&'static str] {
        match self {
            Self::Atomic => &[],
            Self::Charge => &["charge"],
            Self::Sphere => &["diameter", "density"],
        }
    }

    /// The style that the user or the comment after `Atoms` names.
    pub(super) fn stated(asked: Option<Self>, comment: &str) -> Result<Option<Self>> {
        let word =
            comment.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or("").to_lowercase();
        let hint = match word.parse() {
            Err(cause) if OTHER_STYLES.split(' ').any(|other| other == word) => return Err(cause),
            parsed => parsed.ok(),
        };
        if let Some((asked, hint)) = asked.zip(hint) {
            require!(asked == hint, "the file says that its atom style is {hint}, not {asked}");
        }
        Ok(asked.or(hint))
    }

    /// The one style that the first row can have.
    pub(super) fn inferred(columns: usize, third_is_a_type: bool) -> Result<Self> {
        let ambiguous = |styles| {
            error!(
                Input,
                "{columns} columns may be the atom style {styles}: say which with `--atom-style` or `Atoms # style`"
            )
        };
        match columns {
            5 | 8 => Ok(Self::Atomic),
            6 | 9 if third_is_a_type => Err(ambiguous("charge or molecular")),
            6 | 9 => Ok(Self::Charge),
            7 | 10 => Err(ambiguous("sphere or full")),
            _ => Err(error!(
                Input,
                "the row has {columns} columns, which fits none of the atom styles atomic, charge and sphere"
            )),
        }
    }
}
