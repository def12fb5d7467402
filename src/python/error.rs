//! Our errors as the exceptions that a Python user expects.

use std::panic::{self, AssertUnwindSafe};

use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyOSError, PyTypeError, PyValueError,
};
use pyo3::{PyErr, PyResult};

use crate::{Error, Result};

pub mod exceptions {
    pyo3::import_exception!(hamdex._errors, Error);
    pyo3::import_exception!(hamdex._errors, ClosedError);
    pyo3::import_exception!(hamdex._errors, DamagedError);
    pyo3::import_exception!(hamdex._errors, LockedError);
}

/// The library's messages name its options, which are keywords here.
pub fn with_keywords(message: impl ToString) -> String {
    message
        .to_string()
        .replace("`DocumentOptions::", "`")
        .replace("`Options::", "`")
        .replace("`Cleaner::", "`")
}

/// Not a `From`, which would be part of the crate's API.
pub fn raise(error: Error) -> PyErr {
    const ENOENT: i32 = 2;
    const EEXIST: i32 = 17;
    let message = with_keywords(&error);
    match error {
        Error::NotFound { path } => PyFileNotFoundError::new_err((
            ENOENT,
            "No such file or directory",
            path.into_os_string(),
        )),
        Error::AlreadyExists { path } => {
            PyFileExistsError::new_err((EEXIST, "File exists", path.into_os_string()))
        }
        Error::Io { path, cause } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.to_string(), path.into_os_string())),
            None => PyOSError::new_err(message),
        },
        Error::InvalidArgument(_) | Error::WrongWidth { .. } => PyValueError::new_err(message),
        Error::WrongIdKind { .. } => PyTypeError::new_err(message),
        Error::Damaged { .. } => exceptions::DamagedError::new_err(message),
        Error::Locked { .. } => exceptions::LockedError::new_err(message),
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
