//! The one error type.

use std::fmt;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in one line that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`], for programs that handle some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a setting or the content of a file is wrong, or past a limit.
    Input,
    /// A file could not be read or written.
    Io,
    /// The GPU, its driver or its compiler is missing or failed.
    Device,
    /// Host or device memory ran out.
    OutOfMemory,
    /// A kernel faulted, or the data asked for was written by one that did.
    Kernel,
    /// A transfer would have overwritten newer data.
    Stale,
    /// The ranks disagree, or one of them panicked.
    Communication,
}

impl ErrorKind {
    pub(crate) const ALL: [Self; 7] =
        [Self::Input, Self::Io, Self::Device, Self::OutOfMemory, Self::Kernel, Self::Stale, Self::Communication];
}

impl Error {
    /// An error of the program's own, which [`run`](crate::run) reports like any other.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts a file, a rank or the like in front of the message.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}

macro_rules! from_parse_errors {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(error: $cause) -> Self {
                Self::new(ErrorKind::Input, error.to_string())
            }
        }
    )*};
}

from_parse_errors!(std::num::ParseIntError, std::num::ParseFloatError);

/// `error!(Kind, "format", ...)`
macro_rules! error {
    ($kind:ident, $($message:tt)*) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)) };
}

/// Returns an `Input` error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!(Input, $($message)*));
        }
    };
}

pub(crate) use {error, require};

/// Locks a mutex whose data every holder leaves consistent, even one that panics.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Tells the user something on standard error. The line goes out in one piece, since ranks share the stream.
pub(crate) fn note(text: impl fmt::Display) {
    let line = format!("note: {text}\n");
    eprint!("{line}");
}
