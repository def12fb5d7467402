//! Wrong usage that the parser cannot see by itself, for which the exit status is 2.

use crate::cli::flags::with_flags;
use crate::{Error, Message};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

pub fn usage(message: impl Into<Message>) -> anyhow::Error {
    Usage(with_flags(&message.into())).into()
}

/// For a call whose arguments all come from flags.
pub fn if_invalid(error: Error) -> anyhow::Error {
    match error {
        Error::InvalidArgument(cause) => usage(cause),
        error => error.into(),
    }
}
