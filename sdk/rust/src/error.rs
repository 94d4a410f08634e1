use std::fmt;

use serde::{Deserialize, Serialize};

/// What a plugin's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a host operation failed. The model sees the message of a tool's error.
///
/// `?` makes one of any error, with its causes, and `.into()` of a string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    #[serde(default, rename = "code")]
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Not granted, or a write from a read-only call. The message says what to grant, so pass it on.
    Denied,
    /// A compare-and-set lost.
    Conflict,
    /// A size or a count is over its limit.
    Limit,
    /// The request is malformed.
    Invalid,
    /// It was tried and did not succeed. A plugin's own errors are of this kind.
    #[default]
    #[serde(other)]
    Failed,
}

impl Error {
    /// Returns the error's class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl ErrorKind {
    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// Error cannot implement std::error::Error as well, or this would overlap with From<T> for T.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        ErrorKind::Failed.because(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
