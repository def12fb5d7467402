//! The start of every text, since a pipe cannot be read again once it is known which to show.

use crate::support::spill::Blobs;
use crate::{Options, Result};

const EXCERPT_BYTES: usize = 64 << 10;

/// The longest start of at most so many bytes.
pub fn start_of(text: &str, bytes: usize) -> &str {
    &text[..(0..=bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}

/// One that is cut is a little longer than the limit, which tells it from the others.
pub fn excerpt(text: &str) -> String {
    start_of(text, EXCERPT_BYTES + 4).into()
}

pub fn is_cut(excerpt: &str) -> bool {
    excerpt.len() > EXCERPT_BYTES
}

pub struct Excerpts(Blobs<1>);

impl Excerpts {
    pub fn new(options: &Options) -> Self {
        Self(Blobs::new(options.memory / 16))
    }

    pub fn push(&mut self, excerpt: &str) -> Result<()> {
        self.0.push(excerpt.as_bytes(), [0])
    }

    pub fn get(&mut self, position: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.0.get(position)?.0).into())
    }
}
