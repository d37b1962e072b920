//! The second line of a frame: `key=value` pairs that give its cell and its columns, amid any other text.

use crate::error::{Result, error, require};
use crate::io::lines::{integer, quoted, real};
use crate::math::Vec3;
use std::num::NonZeroU32;

const MOST_COLUMNS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnType {
    Text,
    Real,
    Integer,
    Logical,
}

/// One entry of `Properties`.
#[derive(Clone)]
pub(super) struct ColumnSpec {
    pub name: String,
    pub value_type: ColumnType,
    /// The place of its first word in a row.
    pub start: usize,
    pub width: usize,
}

impl ColumnSpec {
    pub fn of_plain_xyz() -> Vec<Self> {
        vec![
            Self { name: "species".into(), value_type: ColumnType::Text, start: 0, width: 1 },
            Self { name: "pos".into(), value_type: ColumnType::Real, start: 1, width: 3 },
        ]
    }
}

pub(super) struct Comment {
    pub edges: Option<[Vec3; 3]>,
    pub origin: Vec3,
    pub periodic: [bool; 3],
    /// `None` for the columns of plain XYZ.
    pub columns: Option<Vec<ColumnSpec>>,
    pub time: Option<f64>,
}

/// What is left of the line.
struct Scanner<'a> {
    rest: &'a str,
}

impl Scanner<'_> {
    fn key(&mut self) -> String {
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.enclosed(quote, quote),
            _ => self.until(|next| next.is_whitespace() || next == '='),
        }
    }

    fn value(&mut self) -> String {
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.enclosed(quote, quote),
            Some('{') => self.enclosed('{', '}'),
            Some('[') => self.enclosed('[', ']'),
            _ => self.until(char::is_whitespace),
        }
    }

    /// Moves past an `=`, and returns whether there is one.
    fn skip_equals_sign(&mut self) -> bool {
        let Some(rest) = self.rest.strip_prefix('=') else { return false };
        self.rest = rest.trim_start();
        true
    }

    fn is_at_logical(&self) -> bool {
        self.rest.split_whitespace().next().is_some_and(|word| logical(word).is_ok())
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> String {
        let (word, rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        word.into()
    }

    /// The text between quotation marks or brackets, with its escapes undone. Brackets may nest.
    fn enclosed(&mut self, open: char, close: char) -> String {
        let mut word = String::new();
        let mut depth = 1;
        let mut characters = self.rest.char_indices().skip(1);
        while let Some((place, character)) = characters.next() {
            if character == close {
                depth -= 1;
            } else if character == open {
                depth += 1;
            }
            if depth == 0 {
                self.rest = self.rest[place + 1..].trim_start();
                return word;
            }
            if character != '\\' {
                word.push(character);
            } else if let Some((_, escaped)) = characters.next() {
                word.push(escaped);
            }
        }
        // It is not closed, so it takes all the rest. Searching again from each later one would take quadratic time.
        std::mem::take(&mut self.rest).into()
    }
}

pub(super) fn logical(word: &str) -> Result<bool> {
    let is_among = |names: [&str; 3]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
    let is_true = is_among(["T", "true", "1"]);
    require!(is_true || is_among(["F", "false", "0"]), "{} is neither T nor F", quoted(word));
    Ok(is_true)
}

/// The `N` values of a key, which spaces, commas or brackets separate.
fn list<T, const N: usize>(key: &str, value: &str, parse: fn(&str) -> Result<T>) -> Result<[T; N]> {
    let words = value.split(|next: char| next.is_whitespace() || ",[]".contains(next)).filter(|word| !word.is_empty());
    let values = words.map(parse).collect::<Result<Vec<_>>>().map_err(|cause| cause.at(key))?;
    values.try_into().map_err(|values: Vec<T>| error!(Input, "{key} has {} values, but needs {N}", values.len()))
}

fn parse_lattice(value: &str) -> Result<[Vec3; 3]> {
    let [ax, ay, az, bx, by, bz, cx, cy, cz] = list("Lattice", value, real)?;
    Ok([Vec3::new(ax, ay, az), Vec3::new(bx, by, bz), Vec3::new(cx, cy, cz)])
}

/// One value stands for all axes.
fn parse_pbc(value: &str) -> Result<[bool; 3]> {
    match logical(value) {
        Ok(is_periodic) => Ok([is_periodic; 3]),
        Err(_) => list("pbc", value, logical),
    }
}

fn parse_properties(value: &str) -> Result<Vec<ColumnSpec>> {
    let words: Vec<_> = value.split(':').collect();
    let (triples, rest) = words.as_chunks();
    require!(rest.is_empty(), "Properties must be a list of name:type:count, but ends in {}", quoted(&rest.join(":")));
    let mut columns = Vec::<ColumnSpec>::new();
    let mut start = 0;
    for &[name, letter, width] in triples {
        let value_type = match letter {
            "S" | "s" => ColumnType::Text,
            "R" | "r" => ColumnType::Real,
            "I" | "i" => ColumnType::Integer,
            "L" | "l" => ColumnType::Logical,
            _ => return Err(error!(Input, "the type {} of a column is not S, R, I or L", quoted(letter))),
        };
        let width = integer::<NonZeroU32>(width, "count of columns")?.get() as usize;
        require!(start + width <= MOST_COLUMNS, "Properties has over {MOST_COLUMNS} columns");
        require!(columns.iter().all(|column| column.name != name), "the column {} is repeated", quoted(name));
        columns.push(ColumnSpec { name: name.into(), value_type, start, width });
        start += width;
    }
    Ok(columns)
}

/// Whether text that would be ignored has swallowed a key that matters, as after a stray quotation mark.
fn hides_a_key(text: &str) -> bool {
    let text = text.to_lowercase();
    ["lattice=", "properties=", "pbc="].iter().any(|key| text.contains(key))
}

impl Comment {
    /// Other keys, and the free text of plain XYZ, mean nothing here.
    pub fn parse(line: &str) -> Result<Self> {
        let mut comment = Self { edges: None, origin: Vec3::ZERO, periodic: [false; 3], columns: None, time: None };
        let mut stated_periodic = None;
        let mut scanner = Scanner { rest: line };
        let mut seen_keys = Vec::new();
        let mut is_in_remark = false;
        while !scanner.rest.is_empty() {
            let key = scanner.key().trim_start_matches([';', ',']).to_lowercase();
            is_in_remark |= key == "#" && !seen_keys.is_empty();
            if !scanner.skip_equals_sign() {
                require!(!hides_a_key(&key), "a quotation mark before {} is not closed", quoted(&key));
                continue;
            }
            let mut value = scanner.value();
            // People leave out its quotation marks.
            while key == "pbc" && scanner.is_at_logical() {
                value.push(' ');
                value.push_str(&scanner.value());
            }
            match key.as_str() {
                "lattice" => comment.edges = Some(parse_lattice(&value)?),
                "origin" if value.contains([' ', '\t', ',']) => comment.origin = list("Origin", &value, real)?.into(),
                "pbc" => stated_periodic = Some(parse_pbc(&value)?),
                "properties" => comment.columns = Some(parse_properties(&value)?),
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
            require!(!is_in_remark, "the key {} comes after a `#`: remove one of the two", quoted(&key));
            require!(!seen_keys.contains(&key), "the key {} is repeated", quoted(&key));
            seen_keys.push(key);
        }
        comment.periodic = stated_periodic.unwrap_or([comment.edges.is_some(); 3]);
        Ok(comment)
    }
}
