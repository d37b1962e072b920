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
    /// `id molecule type x y z`
    Bond,
    /// The columns of `Bond`.
    Angle,
    /// The columns of `Bond`.
    Molecular,
    /// `id molecule type charge x y z`
    Full,
    /// `id type x y z`, and then the further columns of other styles. [`Reader::hybrid_of`](crate::Reader::hybrid_of) names
    /// those, or a comment such as `Atoms # hybrid sphere bond`.
    Hybrid,
}

const NAMES: [(AtomStyle, &str); 8] = [
    (AtomStyle::Atomic, "atomic"),
    (AtomStyle::Charge, "charge"),
    (AtomStyle::Sphere, "sphere"),
    (AtomStyle::Bond, "bond"),
    (AtomStyle::Angle, "angle"),
    (AtomStyle::Molecular, "molecular"),
    (AtomStyle::Full, "full"),
    (AtomStyle::Hybrid, "hybrid"),
];
const SUPPORTED: &str = "atomic, charge, sphere, bond, angle, molecular, full and hybrid";

/// LAMMPS's other styles, some with as many columns as one of ours.
const OTHER_STYLES: &str = "amoeba body bpm dielectric dipole dpd edpd electron ellipsoid line mdpd oxdna peri rheo smd sph \
                            spin tdpd template tri wavepacket";

impl FromStr for AtomStyle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.into_iter().find(|&(_, name)| name == text).map(|(style, _)| style);
        found.ok_or_else(|| error!(Input, "the atom style `{text}` is not supported: only {SUPPORTED} are"))
    }
}

impl fmt::Display for AtomStyle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(NAMES[*self as usize].1)
    }
}

/// What follows the id in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AtomColumn {
    Molecule,
    Type,
    Charge,
    Diameter,
    Density,
    Position,
}

impl AtomColumn {
    pub fn name(self) -> &'static str {
        match self {
            Self::Molecule => "molecule",
            Self::Type => "type",
            Self::Charge => "charge",
            Self::Diameter => "diameter",
            Self::Density => "density",
            Self::Position => "position",
        }
    }

    pub fn width(self) -> usize {
        if self == Self::Position { 3 } else { 1 }
    }
}

impl AtomStyle {
    fn columns(self) -> &'static [AtomColumn] {
        use AtomColumn::{Charge, Density, Diameter, Molecule, Position, Type};
        match self {
            Self::Atomic | Self::Hybrid => &[Type, Position],
            Self::Charge => &[Type, Charge, Position],
            Self::Sphere => &[Type, Diameter, Density, Position],
            Self::Bond | Self::Angle | Self::Molecular => &[Molecule, Type, Position],
            Self::Full => &[Molecule, Type, Charge, Position],
        }
    }
}

/// A style, with the styles that it is made of if it is a hybrid.
#[derive(Clone, Debug)]
pub(in crate::io) struct AtomLayout {
    styles: Vec<AtomStyle>,
    pub(super) columns: Vec<AtomColumn>,
}

impl fmt::Display for AtomLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.styles.iter().map(AtomStyle::to_string).collect::<Vec<_>>().join(" "))
    }
}

impl AtomLayout {
    pub fn of(style: AtomStyle) -> Self {
        Self { styles: vec![style], columns: style.columns().to_vec() }
    }

    pub fn hybrid_of(parts: &[AtomStyle]) -> Self {
        let mut layout = Self::of(AtomStyle::Hybrid);
        layout.styles.extend(parts);
        for column in parts.iter().flat_map(|part| part.columns()) {
            if !layout.columns.contains(column) {
                layout.columns.push(*column);
            }
        }
        layout
    }

    pub(super) fn has_spheres(&self) -> bool {
        self.columns.contains(&AtomColumn::Diameter)
    }

    /// Whether LAMMPS wants a mass for each type.
    pub(super) fn has_masses_of_types(&self) -> bool {
        self.styles != [AtomStyle::Sphere]
    }

    fn lacks_its_parts(&self) -> bool {
        self.styles == [AtomStyle::Hybrid]
    }

    /// The id counts too.
    pub(super) fn words_without_image(&self) -> usize {
        1 + self.columns.iter().map(|column| column.width()).sum::<usize>()
    }

    /// The one that a comment names, unless that is about something else.
    fn in_comment(comment: &str) -> Result<Option<Self>> {
        let comment = comment.to_lowercase();
        let mut styles = Vec::new();
        for word in comment.split(|next: char| !next.is_alphanumeric()).filter(|word| !word.is_empty()) {
            match word.parse::<AtomStyle>() {
                Ok(style) => styles.push(style),
                Err(cause) if OTHER_STYLES.split(' ').any(|other| other == word) => return Err(cause),
                Err(_) => break,
            }
            if styles[0] != AtomStyle::Hybrid {
                return Ok(Some(Self::of(styles[0])));
            }
        }
        Ok(styles.split_first().map(|(_, parts)| Self::hybrid_of(parts)))
    }

    /// The one that the user or the comment after `Atoms` names.
    pub(super) fn stated(asked: Option<Self>, comment: &str) -> Result<Option<Self>> {
        let stated = match (asked, Self::in_comment(comment)?) {
            (Some(asked), Some(in_file)) => {
                let are_hybrids = [asked.styles[0], in_file.styles[0]] == [AtomStyle::Hybrid; 2];
                let completes = are_hybrids && (asked.lacks_its_parts() || in_file.lacks_its_parts());
                require!(
                    completes || asked.columns == in_file.columns,
                    "the file says that its atom style is {in_file}, not {asked}"
                );
                Some(if in_file.lacks_its_parts() { asked } else { in_file })
            }
            (asked, in_file) => asked.or(in_file),
        };
        require!(
            !stated.as_ref().is_some_and(Self::lacks_its_parts),
            "the atom style hybrid does not tell its columns: name its styles, as in \
             `--atom-style \"hybrid sphere bond\"` or `Atoms # hybrid sphere bond`"
        );
        Ok(stated)
    }

    /// The one style that a row can have. `has_tuples` says whether the header declares any, or types of them.
    pub(super) fn inferred(row: &[&str], has_tuples: bool, is_a_type: impl Fn(&str) -> bool) -> Result<Self> {
        let columns = row.len();
        let advice = "say which with `--atom-style` or `Atoms # style`";
        let ambiguous = |styles| Err(error!(Input, "{columns} columns may be the atom style {styles}: {advice}"));
        let style = match columns {
            5 | 8 => AtomStyle::Atomic,
            // The style `molecular` has the type where `charge` has the charge.
            6 | 9 if !is_a_type(row[2]) => AtomStyle::Charge,
            6 | 9 if has_tuples => AtomStyle::Molecular,
            6 | 9 => return ambiguous("charge or molecular"),
            7 | 10 if has_tuples && is_a_type(row[2]) => AtomStyle::Full,
            7 | 10 if has_tuples => return ambiguous("hybrid, or one that is not supported"),
            7 | 10 => return ambiguous("sphere or full"),
            _ => {
                return Err(error!(
                    Input,
                    "the row has {columns} columns, which fits no atom style but a hybrid, or one that is not supported: {advice}"
                ));
            }
        };
        Ok(Self::of(style))
    }
}
