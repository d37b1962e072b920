//! What a group of ranks has said in one agreement: an operation and a value, or an error.

use crate::error::error;
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::{Aggregate, Error, ErrorKind, Result};

pub(super) const FINISH: &str = "the end of the program";

#[derive(Aggregate, Default)]
struct Header {
    /// The rank that the error or the operation is from.
    rank: usize,
    /// 0, or one more than the position of the error's kind.
    failure: u8,
    /// Whether the error needs no rank in front: every rank has it, or it names them itself.
    is_common: bool,
    all_are_finishing: bool,
    /// A hash of the value's type.
    signature: u64,
    text_bytes: usize,
}

/// The buffers are kept, so that an agreement does not allocate.
#[derive(Default)]
pub(super) struct Ballot {
    header: Header,
    /// The operation, or the error's message.
    text: String,
    payload: Vec<u8>,
    wire: Vec<u8>,
}

impl Ballot {
    pub fn cast(&mut self, rank: usize, operation: &str, value_type: &str, failure: Option<&Error>) {
        let signature = value_type.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into()));
        self.header = Header { rank, signature, all_are_finishing: operation == FINISH, ..Header::default() };
        self.payload.clear();
        self.text.replace_range(.., operation);
        failure.into_iter().for_each(|error| self.fail(error));
    }

    fn fail(&mut self, error: &Error) {
        self.header.failure = ErrorKind::ALL.iter().position(|&kind| kind == error.kind()).map_or(1, |at| at as u8 + 1);
        self.header.is_common = true;
        self.text = error.to_string();
    }

    pub fn payload(&mut self) -> &mut Vec<u8> {
        &mut self.payload
    }

    pub fn all_are_finishing(&self) -> bool {
        self.header.all_are_finishing
    }

    /// Adds the ballot of higher ranks. The error of the lowest rank wins.
    pub fn merge(&mut self, other: &Self, combine: &dyn Fn(&mut Vec<u8>, &[u8])) {
        let (own, theirs) = (&mut self.header, &other.header);
        own.all_are_finishing &= theirs.all_are_finishing;
        if own.failure != 0 {
            own.is_common &= theirs.is_common && self.text == other.text;
        } else if theirs.failure != 0 {
            (own.rank, own.failure, own.is_common) = (theirs.rank, theirs.failure, false);
            self.text.clone_from(&other.text);
        } else if self.text != other.text || own.signature != theirs.signature {
            let another = if self.text == other.text { " with another type" } else { "" };
            let (first, second) = (own.rank, theirs.rank);
            let (mine, other) = (&self.text, &other.text);
            self.fail(&error!(Communication, "rank {first} is at {mine} while rank {second} is at {other}{another}"));
        } else {
            combine(&mut self.payload, &other.payload);
        }
    }

    pub fn outcome(&self) -> Result<()> {
        let Some(position) = self.header.failure.checked_sub(1) else { return Ok(()) };
        let error = Error::new(ErrorKind::ALL[usize::from(position) % ErrorKind::ALL.len()], &self.text);
        let names_a_rank = self.header.is_common || self.text.starts_with("rank ");
        Err(if names_a_rank { error } else { error.at(format_args!("rank {}", self.header.rank)) })
    }

    pub fn encode(&mut self) -> &[u8] {
        self.header.text_bytes = self.text.len();
        self.wire.clear();
        to_bytes(&self.header, &mut self.wire);
        self.wire.extend(self.text.as_bytes());
        self.wire.extend(&self.payload);
        &self.wire
    }

    pub fn decode(&mut self, receive: impl FnOnce(&mut Vec<u8>)) {
        receive(&mut self.wire);
        let (header, rest) = self.wire.split_at(Header::BYTES);
        self.header = from_bytes(header).unwrap_or_default();
        let (text, payload) = rest.split_at(self.header.text_bytes);
        self.text.replace_range(.., &String::from_utf8_lossy(text));
        payload.clone_into(&mut self.payload);
    }
}
