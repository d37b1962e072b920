//! The second line of a frame: its cell and its columns.

use crate::error::{error, require};
use crate::io::lines::{integer, quoted, real};
use crate::{Result, Vec3};

const MOST_COLUMNS: usize = 4096;
const BRACKETS: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('{', '}'), ('[', ']')];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Real,
    Integer,
    Logical,
}

pub(super) struct Column {
    pub name: String,
    pub kind: Kind,
    pub width: usize,
}

pub(super) struct Comment {
    pub edges: Option<[Vec3; 3]>,
    pub origin: Vec3,
    pub periodic: [bool; 3],
    /// `None` for the columns of plain XYZ.
    pub columns: Option<Vec<Column>>,
    pub time: Option<f64>,
}

/// Takes a word off the front, without its quotes or brackets. One that they do not close ends at a space.
fn word(text: &mut &str, is_key: bool) -> String {
    let (mut word, mut characters, mut depth) = (String::new(), text.char_indices().skip(1), 1);
    if let Some(&(open, close)) =
        BRACKETS.iter().find(|(open, close)| text.starts_with(*open) && (!is_key || open == close))
    {
        while let Some((place, character)) = characters.next() {
            depth += i32::from(character == open && open != close) - i32::from(character == close);
            if depth == 0 {
                *text = text[place + 1..].trim_start();
                return word;
            }
            word.extend(if character == '\\' { characters.next().map(|escaped| escaped.1) } else { Some(character) });
        }
        // Nothing closes later ones either, so searching again for each would take quadratic time.
        return std::mem::take(text).into();
    }
    let (word, rest) =
        text.split_at(text.find(|next: char| next.is_whitespace() || is_key && next == '=').unwrap_or(text.len()));
    *text = rest.trim_start();
    word.into()
}

pub(super) fn logical(word: &str) -> Result<bool> {
    let is_among = |names: [&str; 3]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
    require!(is_among(["T", "true", "1"]) || is_among(["F", "false", "0"]), "{} is neither T nor F", quoted(word));
    Ok(is_among(["T", "true", "1"]))
}

fn list<T, const N: usize>(key: &str, value: &str, parse: fn(&str) -> Result<T>) -> Result<[T; N]> {
    let words = value.split(|next: char| next.is_whitespace() || ",[]".contains(next)).filter(|word| !word.is_empty());
    let values = words.map(parse).collect::<Result<Vec<_>>>().map_err(|cause| cause.at(key))?;
    values.try_into().map_err(|values: Vec<T>| error!(Input, "{key} has {} values, but needs {N}", values.len()))
}

fn columns(value: &str) -> Result<Vec<Column>> {
    let (parts, mut columns, mut all) = (value.split(':').collect::<Vec<_>>(), Vec::<Column>::new(), 0);
    let (triples, rest) = parts.as_chunks();
    require!(rest.is_empty(), "Properties must be a list of name:type:count, but ends in {}", quoted(&rest.join(":")));
    for &[name, kind, width] in triples {
        let kinds = [("S", Kind::Text), ("R", Kind::Real), ("I", Kind::Integer), ("L", Kind::Logical)];
        let known = kinds.into_iter().find(|(letter, _)| kind.eq_ignore_ascii_case(letter));
        let (_, kind) =
            known.ok_or_else(|| error!(Input, "the type {} of a column is not S, R, I or L", quoted(kind)))?;
        let width = integer::<std::num::NonZeroU32>(width, "count of columns")?.get() as usize;
        all += width;
        require!(all <= MOST_COLUMNS, "Properties has over {MOST_COLUMNS} columns");
        require!(columns.iter().all(|column| column.name != name), "the column {} is repeated", quoted(name));
        columns.push(Column { name: name.into(), kind, width });
    }
    Ok(columns)
}

impl Comment {
    /// Other keys, and the free text of plain XYZ, mean nothing here.
    pub fn parse(line: &str) -> Result<Self> {
        let (mut comment, mut periodic) =
            (Self { edges: None, origin: Vec3::ZERO, periodic: [false; 3], columns: None, time: None }, None);
        let (mut text, mut seen, mut has_remark) = (line, Vec::new(), false);
        let hides_a_key =
            |text: &str| ["lattice=", "properties=", "pbc="].iter().any(|key| text.to_lowercase().contains(key));
        while !text.is_empty() {
            let key = word(&mut text, true).trim_start_matches([';', ',']).to_lowercase();
            has_remark |= key == "#" && !seen.is_empty();
            let Some(rest) = text.strip_prefix('=') else {
                require!(!hides_a_key(&key), "a quotation mark before {} is not closed", quoted(&key));
                continue;
            };
            text = rest.trim_start();
            let mut value = word(&mut text, false);
            // People leave out its quotation marks.
            while key == "pbc" && text.split_whitespace().next().is_some_and(|next| logical(next).is_ok()) {
                value.extend([" ", &word(&mut text, false)]);
            }
            match key.as_str() {
                "lattice" => {
                    comment.edges = Some(
                        list::<_, 9>("Lattice", &value, real)
                            .map(|all| [0, 3, 6].map(|k| Vec3::new(all[k], all[k + 1], all[k + 2])))?,
                    )
                }
                "origin" if value.contains([' ', '\t', ',']) => comment.origin = list("Origin", &value, real)?.into(),
                "pbc" => {
                    periodic = Some(logical(&value).map(|all| [all; 3]).or_else(|_| list("pbc", &value, logical))?)
                }
                "properties" => comment.columns = Some(columns(&value)?),
                "time" => comment.time = value.parse().ok(),
                _ => {
                    require!(
                        !hides_a_key(&value),
                        "the value of {} runs into the next key: it is empty, or a quotation mark is not closed",
                        quoted(&key)
                    );
                    continue;
                }
            }
            require!(!has_remark, "the key {} comes after a `#`: remove one of the two", quoted(&key));
            require!(!seen.contains(&key), "the key {} is repeated", quoted(&key));
            seen.push(key);
        }
        comment.periodic = periodic.unwrap_or([comment.edges.is_some(); 3]);
        Ok(comment)
    }
}
