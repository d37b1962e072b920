//! What some ranks have put into one all-reduce: an operation and a value, or an error.

use super::identity::{Subject, mix_up};
use crate::error::{Error, ErrorKind, Result, error};
use crate::kernel::aggregate::{Aggregate, from_bytes, to_bytes};
use corpuscle_macros::Aggregate;

/// The operation of a rank whose program has returned.
pub(super) const FINISH: &str = "the end of the program";

/// Adds the value of higher ranks to that of lower ones. Both have the same length.
pub(super) type Combine<'a> = &'a dyn Fn(&mut Vec<u8>, &[u8]);

/// What a rank is doing.
#[derive(Clone, Copy)]
pub(super) struct Intent<'a> {
    pub operation: &'a str,
    pub value_type: &'a str,
    pub subject: Subject,
}

#[derive(Aggregate, Default)]
struct Header {
    /// The rank that the error or the operation is from.
    rank: usize,
    has_failed: bool,
    /// The error's place in `ErrorKind::ALL`.
    error_kind: usize,
    error_is_panic: bool,
    /// Whether the error needs no rank in front: every rank has it, or it names them itself.
    error_is_common: bool,
    all_are_finishing: bool,
    value_type_hash: u64,
    subject: Subject,
    text_bytes: usize,
}

/// The buffers are kept, so that an all-reduce does not allocate.
#[derive(Default)]
pub(super) struct Contribution {
    header: Header,
    /// The operation, or the error's message.
    text: String,
    /// The bytes of the value.
    pub value: Vec<u8>,
    encoded: Vec<u8>,
}

impl Contribution {
    /// Starts again as that of one rank, with an empty value.
    pub fn reset(&mut self, rank: usize, intent: Intent<'_>, failure: Option<&Error>) {
        self.header = Header {
            rank,
            value_type_hash: super::fingerprint::hash(intent.value_type),
            subject: intent.subject,
            all_are_finishing: intent.operation == FINISH,
            ..Header::default()
        };
        self.value.clear();
        self.text.replace_range(.., intent.operation);
        if let Some(error) = failure {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: &Error) {
        self.header.has_failed = true;
        self.header.error_kind = ErrorKind::ALL.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
        self.header.error_is_panic = error.is_panic();
        self.header.error_is_common = true;
        self.text = error.to_string();
    }

    pub fn all_are_finishing(&self) -> bool {
        self.header.all_are_finishing
    }

    pub fn subject(&self) -> Subject {
        self.header.subject
    }

    /// Adds the contribution of higher ranks. The error of the lowest rank wins.
    pub fn merge(&mut self, higher: &Self, combine: Combine<'_>) {
        self.header.all_are_finishing &= higher.header.all_are_finishing;
        if self.header.has_failed {
            self.header.error_is_common &= higher.header.error_is_common && self.text == higher.text;
        } else if higher.header.has_failed {
            let all_are_finishing = self.header.all_are_finishing;
            self.header = Header { error_is_common: false, all_are_finishing, ..higher.header };
            self.text.clone_from(&higher.text);
        } else if let Err(mismatch) = self.check_same_intent(higher) {
            self.fail(&mismatch);
        } else {
            let subject = &mut self.header.subject;
            subject.number = subject.number.max(higher.header.subject.number);
            subject.is_new |= higher.header.subject.is_new;
            combine(&mut self.value, &higher.value);
        }
    }

    fn check_same_intent(&self, higher: &Self) -> Result<()> {
        let own = &self.header;
        let theirs = &higher.header;
        let mismatch = |detail: &str| {
            let first = format!("rank {} is at {}", own.rank, self.text);
            Err(error!(Communication, "{first} while rank {} is at {}{detail}", theirs.rank, higher.text))
        };
        if self.text != higher.text {
            return mismatch("");
        }
        let both_are_numbered = own.subject.number != 0 && theirs.subject.number != 0;
        if own.subject.type_hash != theirs.subject.type_hash
            || both_are_numbered && own.subject.number != theirs.subject.number
        {
            return Err(mix_up(&format!("ranks {} and {}", own.rank, theirs.rank), &self.text));
        }
        if own.value_type_hash != theirs.value_type_hash || self.value.len() != higher.value.len() {
            return mismatch(" with another type");
        }
        Ok(())
    }

    pub fn outcome(&self) -> Result<()> {
        if !self.header.has_failed {
            return Ok(());
        }
        let kind = ErrorKind::ALL[self.header.error_kind % ErrorKind::ALL.len()];
        let error = Error::new(kind, &self.text).marked_as_panic(self.header.error_is_panic);
        let names_a_rank = self.header.error_is_common || self.text.starts_with("rank ");
        Err(if names_a_rank { error } else { error.at(format_args!("rank {}", self.header.rank)) })
    }

    /// The header, the text and the value as one message.
    pub fn encode(&mut self) -> &[u8] {
        self.header.text_bytes = self.text.len();
        self.encoded.clear();
        to_bytes(&self.header, &mut self.encoded);
        self.encoded.extend(self.text.as_bytes());
        self.encoded.extend(&self.value);
        &self.encoded
    }

    /// Becomes the contribution that `receive` puts into the buffer.
    pub fn decode(&mut self, receive: impl FnOnce(&mut Vec<u8>)) {
        receive(&mut self.encoded);
        let (header, rest) = self.encoded.split_at(Header::BYTES);
        self.header = from_bytes(header).unwrap_or_default();
        let (text, value) = rest.split_at(self.header.text_bytes);
        self.text.replace_range(.., &String::from_utf8_lossy(text));
        value.clone_into(&mut self.value);
    }
}
