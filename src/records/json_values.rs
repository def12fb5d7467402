//! Finds where the items of a JSON array end, or objects that are spread over lines, without parsing them.

use super::encoding::Encoding;

/// What a cut has turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// All up to an array's `[`.
    Opening,
    /// A value, after so many bytes of spaces and in an array the comma.
    Value { gap: usize },
    /// All up to an array's `]`.
    Closing,
    /// Something that JSON has no place for here.
    Stray,
}

#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Opening,
    FirstItem,
    Comma,
    Item,
    /// A value that is in no array.
    Value,
    Nothing,
}

/// A value that has begun.
#[derive(Default)]
struct OpenValue {
    gap: usize,
    depth: usize,
    is_in_string: bool,
    skips_next: bool,
}

pub struct Scanner {
    encoding: Encoding,
    expecting: Expecting,
    value: Option<OpenValue>,
    /// The bytes of the current cut so far.
    length: usize,
    /// What the latest cut was.
    pub token: Token,
}

impl Scanner {
    pub fn new(encoding: Encoding, is_array: bool) -> Self {
        let expecting = if is_array { Expecting::Opening } else { Expecting::Value };
        Self { encoding, expecting, value: None, length: 0, token: Token::Stray }
    }

    /// Whether the input may end here.
    pub fn is_complete(&self) -> bool {
        self.value.is_none() && matches!(self.expecting, Expecting::Value | Expecting::Nothing)
    }

    /// For [`Cutter::cut_by`](super::cutter::Cutter::cut_by).
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let size = self.encoding.unit_bytes();
        for at in (0..bytes.len()).step_by(size) {
            let unit = self.encoding.first_unit(&bytes[at..])?;
            let character = u8::try_from(unit).unwrap_or(u8::MAX);
            if self.value.is_none()
                && let Some(token) = self.take_between(character, self.length + at)
            {
                return Some(self.end_with(token, at + size));
            }
            let Some(value) = &mut self.value else { continue };
            let token = Token::Value { gap: value.gap };
            if value.is_ended_by(character) {
                return Some(self.end_with(token, at));
            } else if value.take(character, self.encoding.hides_next(unit)) {
                return Some(self.end_with(token, at + size));
            }
        }
        self.length += bytes.len();
        None
    }

    fn end_with(&mut self, token: Token, end: usize) -> usize {
        self.token = token;
        self.value = None;
        self.length = 0;
        end
    }

    /// Takes a character outside any value, which may begin one.
    fn take_between(&mut self, character: u8, position: usize) -> Option<Token> {
        use Expecting::*;
        let (expecting, token) = match (self.expecting, character) {
            _ if character.is_ascii_whitespace() => return None,
            (Opening, b'[') => (FirstItem, Some(Token::Opening)),
            (FirstItem | Comma, b']') => (Nothing, Some(Token::Closing)),
            (Comma, b',') => (Item, None),
            (Opening | Comma | Nothing, _) | (_, b',' | b']' | b'}') => return Some(Token::Stray),
            (FirstItem | Item | Value, _) => {
                self.value = Some(OpenValue { gap: position, ..OpenValue::default() });
                (if self.expecting == Value { Value } else { Comma }, None)
            }
        };
        self.expecting = expecting;
        token
    }
}

impl OpenValue {
    /// A number or a word ends only where something else begins.
    fn is_ended_by(&self, character: u8) -> bool {
        let is_bare = self.depth == 0 && !self.is_in_string;
        is_bare && (character.is_ascii_whitespace() || b",]}".contains(&character))
    }

    /// Returns whether the character is the value's last.
    fn take(&mut self, character: u8, hides_next: bool) -> bool {
        if std::mem::take(&mut self.skips_next) {
            return false;
        }
        match character {
            b'"' => self.is_in_string = !self.is_in_string,
            b'[' | b'{' if !self.is_in_string => self.depth += 1,
            b']' | b'}' if !self.is_in_string => self.depth -= 1,
            _ => {
                self.skips_next = self.is_in_string && (character == b'\\' || hides_next);
                return false;
            }
        }
        self.depth == 0 && !self.is_in_string
    }
}
