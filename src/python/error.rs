//! The library's errors as the exceptions that a Python user expects.

use std::panic::{self, AssertUnwindSafe};

use hamdex::{Error, Message, Result, Setting};
use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyOSError, PyTypeError, PyValueError,
};
use pyo3::{PyErr, PyResult};

const ENOENT: i32 = 2;
const EEXIST: i32 = 17;

pub mod exceptions {
    pyo3::import_exception!(hamdex._errors, Error);
    pyo3::import_exception!(hamdex._errors, ClosedError);
    pyo3::import_exception!(hamdex._errors, DamagedError);
    pyo3::import_exception!(hamdex._errors, LockedError);
}

/// The text of a message, with the options that it names as Python's keywords.
pub fn with_keywords(message: &Message) -> String {
    message.spelled(|setting| match setting {
        Setting::AgainstFields
        | Setting::Csv
        | Setting::Encoding
        | Setting::IdField
        | Setting::Include
        | Setting::Jsonl
        | Setting::Lines
        | Setting::Multi
        | Setting::NoQuotes
        | Setting::Removed
        | Setting::SkipInvalid
        | Setting::Tables
        | Setting::TextFields
        | Setting::Whole => format!("`{}`", setting.name()),
        // Python has no keyword for the others.
        _ => format!("`{setting}`"),
    })
}

/// An error that is raised as a `ValueError`.
pub fn invalid(cause: impl Into<Message>) -> Error {
    Error::InvalidArgument(cause.into())
}

pub fn raise(error: Error) -> PyErr {
    let message = with_keywords(&error.message());
    match error {
        Error::NotFound { path, .. } => PyFileNotFoundError::new_err((
            ENOENT,
            "No such file or directory",
            path.into_os_string(),
        )),
        Error::AlreadyExists { path, .. } => {
            PyFileExistsError::new_err((EEXIST, "File exists", path.into_os_string()))
        }
        Error::Io { path, cause, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.to_string(), path.into_os_string())),
            None => PyOSError::new_err(message),
        },
        Error::InvalidArgument(_) | Error::WrongWidth { .. } => PyValueError::new_err(message),
        Error::WrongIdKind { .. } => PyTypeError::new_err(message),
        Error::Damaged { .. } => exceptions::DamagedError::new_err(message),
        Error::Locked { .. } => exceptions::LockedError::new_err(message),
        Error::NestedWrite => exceptions::Error::new_err(
            "this thread is already writing to the index; use its transaction",
        ),
        _ => exceptions::Error::new_err(message),
    }
}

/// Runs `work`, of which even a panic is an ordinary exception.
pub fn shielded<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(raise),
        Err(_) => Err(exceptions::Error::new_err("a fault in hamdex itself; please report it")),
    }
}
