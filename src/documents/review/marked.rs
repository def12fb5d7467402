//! A user's text as HTML, with some of it marked. It is the only way for such text into the page.

use std::fmt::{self, Write};

use super::excerpts::start_of;

/// Of a long stretch, only about so many bytes at either end are shown.
const EDGE_BYTES: usize = 160;
/// The bytes of HTML for a name or the start of a text.
const SHORT_BYTES: usize = 200;

/// Escaped HTML of bounded length.
pub struct Marked {
    html: String,
    /// The bytes of HTML after which the rest is left out.
    room: usize,
}

impl Marked {
    pub fn new(room: usize) -> Self {
        Self { html: String::new(), room }
    }

    /// A name or the start of a text, with nothing marked.
    pub fn plain(text: &str) -> Self {
        let mut shown = Self::new(SHORT_BYTES);
        shown.push(text, Style::Plain);
        shown
    }

    fn is_full(&self) -> bool {
        self.html.len() >= self.room
    }

    /// Adds as much of `text` as there is room for.
    pub fn push(&mut self, text: &str, style: Style) {
        if self.is_full() || text.is_empty() {
            return;
        }
        if style == Style::Highlighted {
            self.html.push_str("<mark>");
        }
        for character in text.chars() {
            if self.is_full() {
                break;
            }
            self.push_escaped(character);
        }
        if style == Style::Highlighted {
            self.html.push_str("</mark>");
        }
        if self.is_full() {
            self.html.push_str("<i> …</i>");
        }
    }

    fn push_escaped(&mut self, character: char) {
        match character {
            '&' | '<' | '>' | '"' | '\'' => _ = write!(self.html, "&#{};", u32::from(character)),
            '\r' => {}
            '\n' | '\t' => self.html.push(character),
            _ if character.is_control() => self.html.push(char::REPLACEMENT_CHARACTER),
            _ => self.html.push(character),
        }
    }

    /// As [`Self::push`], but of a long text it shows only so many `edges` at either end, in whole
    /// words, and says how much lies between them.
    pub fn push_ends(&mut self, text: &str, style: Style, edges: usize) {
        let bytes = edges * EDGE_BYTES;
        if text.len() < 3 * bytes {
            return self.push(text, style);
        }
        let head = start_of(text, bytes);
        let head = head.rsplit_once(' ').map_or(head, |(words, _)| words);
        let tail = &text[start_of(text, text.len() - bytes).len()..];
        let tail = tail.split_once(' ').map_or(tail, |(_, words)| words);

        self.push(head, style);
        if !self.is_full() {
            let count = text[head.len()..text.len() - tail.len()].chars().count();
            _ = write!(self.html, "<i> … {count} characters … </i>");
        }
        self.push(tail, style);
    }
}

/// Whether a stretch of text is marked.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Highlighted,
}

impl fmt::Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.html)
    }
}
