//! The start of every text, since a pipe cannot be read again once it is known which to show.

use crate::support::spill::Blobs;
use crate::{Options, Result};

const EXCERPT_BYTES: usize = 64 << 10;
const MAX_CHARACTER_BYTES: usize = 4;

/// The longest start of `text` that has at most so many bytes.
pub fn start_of(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// The start of `text` that a report may show. If it is cut, it is a little longer than the limit,
/// which is how [`is_cut`] tells.
pub fn excerpt(text: &str) -> String {
    start_of(text, EXCERPT_BYTES + MAX_CHARACTER_BYTES).into()
}

pub fn is_cut(excerpt: &str) -> bool {
    excerpt.len() > EXCERPT_BYTES
}

/// An excerpt for each document, by its position. They spill to a temporary file.
pub struct Excerpts(Blobs<1>);

impl Excerpts {
    pub fn new(options: &Options) -> Self {
        Self(Blobs::new(options.memory / 16))
    }

    pub fn push(&mut self, excerpt: &str) -> Result<()> {
        self.0.push(excerpt.as_bytes(), [0])
    }

    pub fn get(&mut self, position: usize) -> Result<String> {
        let (bytes, _) = self.0.get(position)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
