use crate::sys::cuda::{CUDA_SUCCESS, CUresult};
use crate::sys::nvrtc::{NVRTC_SUCCESS, nvrtcResult};
use crate::sys::runtime::{self, CUSHIM_GONE, CUSHIM_OK, CUSHIM_TIMEOUT};
use std::ffi::{CStr, CString};
use std::fmt;

/// The result of all that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Who refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The driver, or cushim in its place, as when there is no driver.
    Driver(CUresult),
    /// NVRTC, or cushim in its place.
    Nvrtc(nvrtcResult),
    /// The object was closed, or it ended with its context.
    Gone,
    /// The time ran out; call again.
    Timeout,
    /// The cushim runtime, for the reason that the explanation gives.
    Runtime,
    /// This crate, which made no call.
    InvalidInput,
}

/// A status, and cushim's explanation if it has one.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    explanation: String,
}

impl Error {
    /// Who refused the call, and with what status.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, such as the paths where no driver was found, or a compiler's log. May be empty.
    pub fn explanation(&self) -> &str {
        &self.explanation
    }

    pub(crate) fn new(kind: ErrorKind, explanation: impl Into<String>) -> Error {
        let explanation = explanation.into();
        Error { kind, explanation }
    }

    /// Takes this thread's explanation, so that the next one is known to be new.
    #[cold]
    fn explained(kind: ErrorKind) -> Error {
        // SAFETY: The text is never null, and lasts until this thread's next cushim call.
        let text = unsafe { CStr::from_ptr(runtime::cushim_last_error()) };
        let error = Error::new(kind, text.to_string_lossy());
        // SAFETY: The text has been copied.
        unsafe { runtime::cushim_clear_error() };
        error
    }
}

impl CUresult {
    /// Makes a `Result` of what a function in [`sys::cuda`](crate::sys::cuda) has just returned.
    /// Call it for every failure: an explanation that nobody takes is shown with the next one.
    #[inline]
    pub fn check(self) -> Result<()> {
        match self {
            CUDA_SUCCESS => Ok(()),
            _ => Err(Error::explained(ErrorKind::Driver(self))),
        }
    }
}

impl nvrtcResult {
    /// The same as [`CUresult::check`], for [`sys::nvrtc`](crate::sys::nvrtc).
    #[inline]
    pub fn check(self) -> Result<()> {
        match self {
            NVRTC_SUCCESS => Ok(()),
            _ => Err(Error::explained(ErrorKind::Nvrtc(self))),
        }
    }
}

pub(crate) fn check_runtime(status: runtime::cushim_status) -> Result<()> {
    match status {
        CUSHIM_OK => Ok(()),
        CUSHIM_GONE => Err(Error::explained(ErrorKind::Gone)),
        CUSHIM_TIMEOUT => Err(Error::explained(ErrorKind::Timeout)),
        _ => Err(Error::explained(ErrorKind::Runtime)),
    }
}

pub(crate) fn invalid(explanation: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, explanation)
}

pub(crate) fn c_string(text: &str, what: &str) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let position = error.nul_position();
        invalid(format!("{what} has a zero byte at {position}"))
    })
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            ErrorKind::Driver(status) => match status.name() {
                Some(name) => out.write_str(name),
                None => write!(out, "CUDA error {}", status.0),
            },
            ErrorKind::Nvrtc(status) => match status.name() {
                Some(name) => out.write_str(name),
                None => write!(out, "NVRTC error {}", status.0),
            },
            ErrorKind::Gone => out.write_str("the object is gone"),
            ErrorKind::Timeout => out.write_str("timed out"),
            ErrorKind::Runtime => out.write_str("cushim failed"),
            ErrorKind::InvalidInput => out.write_str("invalid input"),
        }?;
        match self.explanation.as_str() {
            "" => Ok(()),
            explanation => write!(out, ": {explanation}"),
        }
    }
}

/// The same as `Display`, since `unwrap` and `main` show this one.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
