//! A text file, one numbered line at a time.

use crate::error::{Error, Result, error, require};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{BufRead, BufReader, Read};

const LONGEST_LINE: usize = 1 << 20;
/// How the small file starts that Git LFS leaves in the place of the data.
pub(super) const LFS_POINTER: &str = "version https://git-lfs";

/// It takes LF and CRLF, and UTF-8 or, after a byte-order mark, UTF-16.
pub(super) struct Lines<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    bytes: Vec<u8>,
    text: String,
    /// That of the current line, from 1.
    pub number: u64,
    is_put_back: bool,
    /// Whether the file has ended with a word, and no line end or comment after it.
    ends_in_a_word: bool,
}

impl<'a> Lines<'a> {
    pub fn new(file: impl Read + 'a) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Self {
            reader: BufReader::with_capacity(1 << 16, Box::new(decoded)),
            bytes: Vec::new(),
            text: String::new(),
            number: 0,
            is_put_back: false,
            ends_in_a_word: false,
        }
    }

    /// Moves to the next line, and returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.is_put_back) {
            return Ok(true);
        }
        self.bytes.clear();
        let length = self.reader.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut self.bytes)?;
        self.number += u64::from(length > 0);
        require!(length <= LONGEST_LINE, "the line is over the limit of {LONGEST_LINE} bytes");
        self.text.replace_range(.., String::from_utf8_lossy(&self.bytes).trim());
        require!(!self.text.contains('\0'), "this is not text, or it is UTF-16 without a byte-order mark");
        require!(!self.text.contains('\r'), "lines end in a lone carriage return: save the file with LF or CRLF");
        require!(
            self.number > 1 || !self.text.starts_with(LFS_POINTER),
            "this is a Git LFS pointer and not the data: run `git lfs pull`"
        );
        if self.bytes.last().is_some_and(|last| !last.is_ascii_whitespace()) {
            self.ends_in_a_word = !self.text.contains('#');
        }
        Ok(length > 0)
    }

    /// A note if the lines so far end amid a row. A number that has lost its last digits still reads as one.
    pub fn note_of_cut(&self) -> Option<String> {
        let note =
            || format!("line {} has no line end: if the file was cut short, its last value is wrong", self.number);
        self.ends_in_a_word.then(note)
    }

    /// Moves to the next line that has more than a comment, and returns whether there is one.
    pub fn advance_to_content(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.content().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Has the next move stay at this line.
    pub fn put_back(&mut self) {
        self.is_put_back = true;
    }

    /// The current line, trimmed. It is empty at the end of the file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The current line without its `#` comment.
    pub fn content(&self) -> &str {
        self.text.split('#').next().unwrap_or("").trim_end()
    }

    /// The words of the current line before its comment. A `#` inside a name, as in the label `C#1`, starts none.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let mut words = self.text.split_whitespace();
        let mut is_in_comment = false;
        std::iter::from_fn(move || {
            let word = words.next().filter(|_| !is_in_comment)?;
            let is_name = word.starts_with(|first: char| !first.is_ascii_digit() && !"#+-.".contains(first));
            let Some((before, _)) = word.split_once('#').filter(|_| !is_name) else { return Some(word) };
            is_in_comment = true;
            Some(before).filter(|word| !word.is_empty())
        })
    }

    /// Puts the current line's number in front of a message.
    pub fn locate(&self, error: Error) -> Error {
        if self.number == 0 { error } else { error.at(format_args!("line {}", self.number)) }
    }
}

/// A user's text, short and printable enough for a message.
pub(super) fn quoted(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).map(|next| if next.is_control() { ' ' } else { next }).collect();
    let ellipsis = if text.chars().nth(LONGEST).is_some() { "..." } else { "" };
    format!("`{shown}{ellipsis}`")
}

/// Refuses to write spaces and the `forbidden` characters in a word, since readers share no way to quote them.
pub(super) fn check_word(format: &str, meaning: &str, word: &str, forbidden: &str) -> Result<()> {
    match word.chars().find(|&next| next.is_whitespace() || next.is_control() || forbidden.contains(next)) {
        Some(found) => {
            Err(error!(Input, "{format} cannot hold the {meaning} {}, because of its {found:?}", quoted(word)))
        }
        None => Ok(()),
    }
}

fn not_finite(word: &str) -> Error {
    error!(Input, "{} is not a finite number", quoted(word))
}

/// A number that may be NaN or infinite. Fortran writes a `d` before the exponent.
pub(super) fn any_real(word: &str) -> Result<f64> {
    word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse()).map_err(|_| not_finite(word))
}

pub(super) fn real(word: &str) -> Result<f64> {
    Some(any_real(word)?).filter(|value| value.is_finite()).ok_or_else(|| not_finite(word))
}

/// An `integer`, which may also be written as a real, such as `0.2E+01`, that is small enough to be exact.
pub(super) fn whole<T: std::str::FromStr>(word: &str, meaning: &str) -> Result<T> {
    word.parse().or_else(|_| match real(word) {
        Ok(value) if value.fract() == 0.0 && value.abs() < 2_f64.powi(53) => {
            integer(&(value as i64).to_string(), meaning)
        }
        _ => integer(word, meaning),
    })
}

/// `meaning` says in an error what the number is.
pub(super) fn integer<T: std::str::FromStr>(word: &str, meaning: &str) -> Result<T> {
    word.parse().map_err(|_| error!(Input, "{} is not a valid {meaning}", quoted(word)))
}
