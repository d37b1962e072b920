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

fn closing_mark(open: char) -> Option<char> {
    match open {
        '"' | '\'' => Some(open),
        '{' => Some('}'),
        '[' => Some(']'),
        _ => None,
    }
}

impl Scanner<'_> {
    fn key(&mut self) -> String {
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.enclosed(quote, quote),
            _ => self.until(|next| next.is_whitespace() || next == '='),
        }
    }

    fn value(&mut self) -> String {
        let open = self.rest.chars().next();
        match open.zip(open.and_then(closing_mark)) {
            Some((open, close)) => self.enclosed(open, close),
            None => self.until(char::is_whitespace),
        }
    }

    /// The text that it has passed since `start` was left.
    fn since<'b>(&self, start: &'b str) -> &'b str {
        &start[..start.len() - self.rest.len()]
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

/// The items of a value, which spaces, commas or brackets separate.
fn words_in(value: &str) -> impl Iterator<Item = &str> {
    value.split(|next: char| next.is_whitespace() || ",[]".contains(next)).filter(|word| !word.is_empty())
}

/// The `N` values of a key.
fn list<T, const N: usize>(key: &str, value: &str, parse: fn(&str) -> Result<T>) -> Result<[T; N]> {
    let values = words_in(value).map(parse).collect::<Result<Vec<_>>>().map_err(|cause| cause.at(key))?;
    values.try_into().map_err(|values: Vec<T>| error!(Input, "{key} has {} values, but needs {N}", values.len()))
}

/// Three numbers are the lengths of an upright box.
fn parse_lattice(value: &str) -> Result<[Vec3; 3]> {
    let upright = list("Lattice", value, real).map(|[a, b, c]| [a, 0.0, 0.0, 0.0, b, 0.0, 0.0, 0.0, c]);
    let [ax, ay, az, bx, by, bz, cx, cy, cz] = upright.or_else(|_| list("Lattice", value, real))?;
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

/// Refuses text that would be ignored but has swallowed a key that matters, as after a stray quotation mark. Text in proper
/// quotes may say what it likes. `raw` is the text with its quotation marks.
fn hides_a_key(raw: &str) -> bool {
    let text = raw.trim_end().to_lowercase();
    let keys = ["lattice=", "properties=", "pbc="];
    let Some(close) = text.chars().next().and_then(closing_mark) else {
        return keys.iter().any(|key| text.starts_with(key));
    };
    let is_closed = text[1..].strip_suffix(close).is_some_and(|inside| !inside.ends_with('='));
    !is_closed && keys.iter().any(|key| text.contains(key))
}

/// A `key=value`.
struct KeyValue {
    key: String,
    value: String,
    /// Whether a `#` comes before it, after some other pair.
    is_in_remark: bool,
}

fn pairs_in(line: &str) -> Result<Vec<KeyValue>> {
    let mut scanner = Scanner { rest: line };
    let mut pairs = Vec::new();
    let mut is_in_remark = false;
    while !scanner.rest.is_empty() {
        let start = scanner.rest;
        let key = scanner.key().trim_start_matches([';', ',']).to_owned();
        is_in_remark |= key == "#" && !pairs.is_empty();
        if !scanner.skip_equals_sign() {
            require!(!hides_a_key(scanner.since(start)), "a quotation mark before {} is not closed", quoted(&key));
            continue;
        }
        let start = scanner.rest;
        let mut value = scanner.value();
        require!(
            !hides_a_key(scanner.since(start)),
            "the value of {} runs into the next key: it is empty, or a quotation mark is not closed",
            quoted(&key)
        );
        // People leave out its quotation marks.
        while key.eq_ignore_ascii_case("pbc") && scanner.is_at_logical() {
            value.push(' ');
            value.push_str(&scanner.value());
        }
        pairs.push(KeyValue { key, value, is_in_remark });
    }
    Ok(pairs)
}

/// The value of a key. In another case of letters, as in `lattice=fcc`, a key is the user's own unless it is the only one and
/// `may_be_meant` says so.
fn value_of<'a>(pairs: &'a [KeyValue], key: &str, may_be_meant: fn(&str) -> bool) -> Result<Option<&'a str>> {
    let has_exact = pairs.iter().any(|pair| pair.key == key);
    let is_meant = |pair: &&KeyValue| match has_exact {
        true => pair.key == key,
        false => pair.key.eq_ignore_ascii_case(key) && may_be_meant(&pair.value),
    };
    let mut found = pairs.iter().filter(is_meant);
    let Some(first) = found.next() else { return Ok(None) };
    let last = found.next_back();
    let shown = quoted(&first.key);
    require!(!last.unwrap_or(first).is_in_remark, "the key {shown} comes after a `#`: remove one of the two");
    require!(last.is_none(), "the key {shown} is repeated");
    Ok(Some(&first.value))
}

/// Whether a value is a list that starts with a number.
fn has_numbers(value: &str) -> bool {
    let mut words = words_in(value);
    words.next().is_some_and(|first| real(first).is_ok())
        && words.next().is_some_and(|second| !second.starts_with(char::is_alphabetic))
}

impl Comment {
    /// Other keys, and the free text of plain XYZ, mean nothing here.
    pub fn parse(line: &str) -> Result<Self> {
        let pairs = pairs_in(line)?;
        let edges = value_of(&pairs, "Lattice", has_numbers)?.map(parse_lattice).transpose()?;
        // ASE has no origin, so its users are free to give that key any meaning.
        let origin = value_of(&pairs, "Origin", has_numbers)?.filter(|value| has_numbers(value));
        let origin = origin.map_or(Ok([0.0; 3]), |value| list("Origin", value, real))?.into();
        let periodic = value_of(&pairs, "pbc", |value| words_in(value).all(|word| logical(word).is_ok()))?;
        let periodic = periodic.map_or(Ok([edges.is_some(); 3]), parse_pbc)?;
        let columns = value_of(&pairs, "Properties", |value| value.contains(':'))?.map(parse_properties).transpose()?;
        let time = value_of(&pairs, "Time", |_| true).unwrap_or(None).and_then(|value| value.parse().ok());
        Ok(Self { edges, origin, periodic, columns, time })
    }
}
