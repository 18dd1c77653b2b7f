//! Errors, as the exceptions that they become.

use std::ffi::CStr;
use std::fmt::Display;

use tilewright_host::Error as HostError;
use tilewright_layout::LayoutError;

/// What an exported function gives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An exception for the caller. This package's other errors convert to it with `?`.
///
/// `Debug` gives its message too, since that is what `unwrap`, a test and `main` print.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(super) kind: &'static CStr,
    message: String,
}

impl Error {
    /// A `TypeError`: an argument, or its elements, are of the wrong type.
    pub fn wrong_type(message: impl Display) -> Self {
        Self::new(c"TypeError", message)
    }

    /// A `ValueError`: an argument has the wrong shape, device or value.
    pub fn wrong_value(message: impl Display) -> Self {
        Self::new(c"ValueError", message)
    }

    /// A `RuntimeError`: the arguments were right, but the work failed.
    pub fn failed(message: impl Display) -> Self {
        Self::new(c"RuntimeError", message)
    }

    fn new(kind: &'static CStr, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        match error {
            HostError::TypeMismatch { .. } => Self::wrong_type(error),
            HostError::Allocation { .. } => Self::new(c"MemoryError", error),
            HostError::Argument { .. }
            | HostError::IndexOutOfRange { .. }
            | HostError::Layout(_)
            | HostError::LengthMismatch { .. }
            | HostError::ShapeMismatch { .. }
            | HostError::TooLarge { .. }
            | HostError::View { .. }
            | HostError::WrongDevice { .. } => Self::wrong_value(error),
            _ => Self::failed(error),
        }
    }
}

impl From<LayoutError> for Error {
    fn from(error: LayoutError) -> Self {
        Self::wrong_value(error)
    }
}

#[cfg(feature = "operations")]
impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Host(error) => error.into(),
            _ => Self::wrong_value(error),
        }
    }
}
