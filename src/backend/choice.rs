//! The back ends that a user can choose from, and their names.

use crate::error::{Error, Result, error};
use std::fmt;
use std::str::FromStr;

/// Where kernels run.
///
/// A back end is parsed from its name in lower case, and displays as that name.
///
/// ```
/// use corpuscle::{Backend, Config};
///
/// let context = Config::new().backend("mirror".parse()?).local()?;
/// assert_eq!(context.backend(), Backend::Mirror);
/// assert_eq!(Backend::Cuda.to_string(), "cuda");
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// `Cuda` if it works on every rank, and `Cpu` otherwise.
    #[default]
    Auto,
    /// CPU threads. The host's copy of the data is also the device's.
    Cpu,
    /// CPU threads over a separate copy, with the GPU's transfers and layouts. It tests GPU programs without a GPU.
    Mirror,
    /// An NVIDIA GPU.
    Cuda,
}

impl Backend {
    const ALL: [Self; 4] = [Self::Auto, Self::Cpu, Self::Mirror, Self::Cuda];

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Mirror => "mirror",
            Self::Cuda => "cuda",
        }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|backend| backend.name() == text);
        known.ok_or_else(|| error!(Input, "`{text}` is not a back end: choose auto, cpu, mirror or cuda"))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
