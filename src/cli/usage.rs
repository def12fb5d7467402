/// Wrong usage that the parser cannot see by itself; the exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn usage(message: impl ToString) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// For a call whose arguments all come from flags.
pub fn if_invalid(error: hamdex::Error) -> anyhow::Error {
    match error {
        hamdex::Error::InvalidArgument(cause) => usage(cause),
        error => error.into(),
    }
}
