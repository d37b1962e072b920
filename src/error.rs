//! The one error type.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in one line that names the cause.
///
/// Two errors are equal if they have the same kind and the same message.
///
/// An error that was made from one of input and output, or from a failure to parse, has that as its
/// [`source`](std::error::Error::source). The message already tells of it, so the source is for programs that handle it.
/// A source does not travel between ranks: on several of them, the error of a collective may have none.
///
/// ```
/// use corpuscle::{Error, ErrorKind};
/// use std::error::Error as _;
/// use std::io;
///
/// let error = Error::from(std::fs::read("no such file").unwrap_err());
/// assert_eq!(error.kind(), ErrorKind::Io);
/// let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
/// assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    is_panic: bool,
    source: Option<Arc<Cause>>,
}

/// It is only ever read, so a panic cannot leave it half changed.
type Cause = AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>;

/// The class of an [`Error`], for programs that handle some of them.
///
/// ```
/// use corpuscle::{ErrorKind, Vector};
///
/// let mut numbers = Vector::<f64>::detached();
/// assert_eq!(numbers.get(3).unwrap_err().kind(), ErrorKind::Input);
/// assert_eq!(numbers.reserve(usize::MAX).unwrap_err().kind(), ErrorKind::OutOfMemory);
/// # Ok::<(), corpuscle::Error>(())
/// ```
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
    /// The ranks disagree, or one of them panicked. [`Error::is_panic`] tells which.
    Communication,
    /// A solver has found no solution: the problem is singular, or the iteration has not converged.
    Convergence,
}

impl ErrorKind {
    pub(crate) const ALL: [Self; 8] = [
        Self::Input,
        Self::Io,
        Self::Device,
        Self::OutOfMemory,
        Self::Kernel,
        Self::Stale,
        Self::Communication,
        Self::Convergence,
    ];
}

impl Error {
    /// Makes an error of the program's own, which [`run`](crate::run) reports like any other.
    ///
    /// ```
    /// use corpuscle::{Error, ErrorKind};
    ///
    /// let error = Error::new(ErrorKind::Input, "the time step must be positive");
    /// assert_eq!(error.to_string(), "the time step must be positive");
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_panic: false, source: None }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the error stands for a panic. The other ranks get such an error from their next collective when the
    /// program that [`run`](crate::run) runs panics on one.
    ///
    /// A failed assertion in a kernel is not a panic, but an error of the kind [`ErrorKind::Kernel`].
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// match context.barrier() {
    ///     Err(error) if error.is_panic() => eprintln!("another rank has met a bug: {error}"),
    ///     outcome => outcome?,
    /// }
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn is_panic(&self) -> bool {
        self.is_panic
    }

    /// Makes the error that stands for a panic with this payload.
    pub(crate) fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let literal = payload.downcast_ref::<&str>().copied();
        let text = formatted.or(literal).unwrap_or("no message");
        Self::new(ErrorKind::Communication, format!("panicked: {text}")).marked_as_panic(true)
    }

    pub(crate) fn marked_as_panic(self, is_panic: bool) -> Self {
        Self { is_panic, ..self }
    }

    /// Gives the error its source, which its message should already tell of.
    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(AssertUnwindSafe(Box::new(source)))), ..self }
    }

    /// Puts a file, a rank or the like in front of the message.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for Error {}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The message tells of the source and of a panic already.
        formatter.debug_struct("Error").field("kind", &self.kind).field("message", &self.message).finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let AssertUnwindSafe(source) = self.source.as_deref()?;
        Some(source.as_ref())
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, cause.to_string()).caused_by(cause)
    }
}

impl From<std::num::ParseIntError> for Error {
    fn from(cause: std::num::ParseIntError) -> Self {
        Self::new(ErrorKind::Input, cause.to_string()).caused_by(cause)
    }
}

impl From<std::num::ParseFloatError> for Error {
    fn from(cause: std::num::ParseFloatError) -> Self {
        Self::new(ErrorKind::Input, cause.to_string()).caused_by(cause)
    }
}

/// Makes an error from the name of its kind and the arguments of `format!`.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)*))
    };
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

/// Whether a step has succeeded, without its value. It is what the other ranks are told, while this one keeps the value.
pub(crate) fn success_of<T>(outcome: &Result<T>) -> Result<()> {
    outcome.as_ref().map(drop).map_err(Clone::clone)
}

/// Locks a mutex whose data every holder leaves consistent, even one that panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the user something on standard error. The line goes out in one piece, since ranks share the stream.
pub(crate) fn note(text: impl fmt::Display) {
    let line = format!("note: {text}\n");
    eprint!("{line}");
}
