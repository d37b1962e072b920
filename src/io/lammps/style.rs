//! What the columns of the Atoms section mean.

use crate::error::{Error, Result, error, require};
use std::fmt;
use std::str::FromStr;

/// The columns of a LAMMPS data file's Atoms section. Three image flags may follow those listed.
///
/// A style is parsed from its name in LAMMPS. A reader needs it only where neither a comment nor the number of columns
/// tells it, as here, where seven columns could also be the style `full`:
///
/// ```
/// use corpuscle::{Aggregate, AtomStyle, Config, Reader, Vec3};
///
/// #[derive(Aggregate)]
/// struct Grain { #[position] x: Vec3, diameter: f64 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("sand.data");
/// let header = "Sand\n1 atoms\n1 atom types\n0 4 xlo xhi\n0 4 ylo yhi\n0 4 zlo zhi";
/// std::fs::write(&path, format!("{header}\nAtoms\n\n1 1 0.5 2.6 1 2 3\n"))?;
///
/// let style: AtomStyle = "sphere".parse()?;
/// let mut grains = Reader::<Grain>::new(&path).atom_style(style).read(&Config::new().local()?)?;
/// assert_eq!(grains.get(0)?.diameter, 0.5);
/// # Ok::<(), corpuscle::Error>(())
/// ```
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

/// LAMMPS's other styles, some with as many columns as one of ours.
const OTHER_STYLES: &str = "amoeba angle body bond bpm dielectric dipole dpd edpd electron ellipsoid full hybrid line \
                            mdpd molecular oxdna peri rheo smd sph spin tdpd template tri wavepacket";

impl FromStr for AtomStyle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "atomic" => Ok(Self::Atomic),
            "charge" => Ok(Self::Charge),
            "sphere" => Ok(Self::Sphere),
            _ => Err(error!(Input, "the atom style `{text}` is not supported: only atomic, charge and sphere are")),
        }
    }
}

impl fmt::Display for AtomStyle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Atomic => "atomic",
            Self::Charge => "charge",
            Self::Sphere => "sphere",
        })
    }
}

impl AtomStyle {
    /// The columns between the type and the position.
    pub(super) fn extra_columns(self) -> &'static [&'static str] {
        match self {
            Self::Atomic => &[],
            Self::Charge => &["charge"],
            Self::Sphere => &["diameter", "density"],
        }
    }

    /// Counts the id, the type, the extra columns and the position.
    pub(super) fn columns_without_image(self) -> usize {
        2 + self.extra_columns().len() + 3
    }

    /// The style that the user or the comment after `Atoms` names.
    pub(super) fn stated(asked: Option<Self>, comment: &str) -> Result<Option<Self>> {
        let mut words = comment.split(|next: char| !next.is_alphanumeric());
        let first_word = words.find(|word| !word.is_empty()).unwrap_or("").to_lowercase();
        let in_file = match first_word.parse::<Self>() {
            Ok(style) => style,
            Err(cause) if OTHER_STYLES.split(' ').any(|other| other == first_word) => return Err(cause),
            // The comment is about something else.
            Err(_) => return Ok(asked),
        };
        if let Some(asked) = asked {
            require!(asked == in_file, "the file says that its atom style is {in_file}, not {asked}");
        }
        Ok(Some(in_file))
    }

    /// The one style that a row can have.
    pub(super) fn inferred(row: &[&str], is_a_type: impl Fn(&str) -> bool) -> Result<Self> {
        let columns = row.len();
        let advice = "say which with `--atom-style` or `Atoms # style`";
        let ambiguous = |styles| Err(error!(Input, "{columns} columns may be the atom style {styles}: {advice}"));
        match columns {
            5 | 8 => Ok(Self::Atomic),
            // The style `molecular` has the type where `charge` has the charge.
            6 | 9 if is_a_type(row[2]) => ambiguous("charge or molecular"),
            6 | 9 => Ok(Self::Charge),
            7 | 10 => ambiguous("sphere or full"),
            _ => Err(error!(
                Input,
                "the row has {columns} columns, which fits none of the atom styles atomic, charge and sphere"
            )),
        }
    }
}
