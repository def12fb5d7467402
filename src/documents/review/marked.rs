//! A user's text as HTML, with some of it marked. It is the only way for such text into the page.

use std::fmt::{self, Write};

use super::excerpts::start_of;

/// Of a long stretch, only about so many bytes at either end are shown.
const EDGE_BYTES: usize = 160;

pub struct Marked {
    html: String,
    /// The bytes of HTML after which the rest is left out.
    room: usize,
}

impl Marked {
    pub fn new(room: usize) -> Self {
        Self { html: String::new(), room }
    }

    /// A name or the start of a text.
    pub fn plain(text: &str) -> Self {
        let mut own = Self::new(200);
        own.push(text, false);
        own
    }

    pub fn push(&mut self, text: &str, is_marked: bool) {
        if self.html.len() >= self.room || text.is_empty() {
            return;
        }
        self.html.extend(is_marked.then_some("<mark>"));
        for character in text.chars() {
            match character {
                _ if self.html.len() >= self.room => break,
                '&' | '<' | '>' | '"' | '\'' => {
                    _ = write!(self.html, "&#{};", u32::from(character))
                }
                '\r' => {}
                '\n' | '\t' => self.html.push(character),
                _ if character.is_control() => self.html.push('\u{fffd}'),
                _ => self.html.push(character),
            }
        }
        self.html.extend(is_marked.then_some("</mark>"));
        self.html.extend((self.html.len() >= self.room).then_some("<i> …</i>"));
    }

    /// [`Self::push`], but of a stretch that is longer than so many `edges` only those at its ends.
    pub fn push_ends(&mut self, text: &str, is_marked: bool, edges: usize) {
        let bytes = edges * EDGE_BYTES;
        if text.len() < 3 * bytes {
            return self.push(text, is_marked);
        }
        let (head, tail) =
            (start_of(text, bytes), &text[start_of(text, text.len() - bytes).len()..]);
        let head = head.rsplit_once(' ').map_or(head, |own| own.0);
        let tail = tail.split_once(' ').map_or(tail, |own| own.1);
        self.push(head, is_marked);
        if self.html.len() < self.room {
            let count = text[head.len()..text.len() - tail.len()].chars().count();
            _ = write!(self.html, "<i> … {count} characters … </i>");
        }
        self.push(tail, is_marked);
    }
}

impl fmt::Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.html)
    }
}
