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

/// What may come next, outside any value.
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
    /// The bytes of its cut that come before it.
    gap: usize,
    /// How many of its arrays and objects are open.
    depth: usize,
    is_in_string: bool,
    /// Whether the next code unit is escaped, or the second of a character.
    skips_next: bool,
}

/// Follows the brackets and strings of an input from one cut to the next.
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

    /// How many of these bytes complete the cut, for [`Cutter::cut_by`](super::cutter::Cutter::cut_by).
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let unit_bytes = self.encoding.unit_bytes();
        for at in (0..bytes.len()).step_by(unit_bytes) {
            let unit = self.encoding.first_unit(&bytes[at..])?;
            let character = u8::try_from(unit).unwrap_or(u8::MAX);
            if self.value.is_none()
                && let Some(token) = self.take_between(character, self.length + at)
            {
                return Some(self.end_with(token, at + unit_bytes));
            }
            let Some(value) = &mut self.value else { continue };
            let token = Token::Value { gap: value.gap };
            if value.is_ended_by(character) {
                return Some(self.end_with(token, at));
            } else if value.take(character, self.encoding.hides_next(unit)) {
                return Some(self.end_with(token, at + unit_bytes));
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

    /// Takes a character outside any value, at this offset in its cut. It may begin a value, or end
    /// the cut with the token that is returned.
    fn take_between(&mut self, character: u8, offset: usize) -> Option<Token> {
        use Expecting::*;
        if character.is_ascii_whitespace() {
            return None;
        }
        match (self.expecting, character) {
            (Opening, b'[') => {
                self.expecting = FirstItem;
                Some(Token::Opening)
            }
            (FirstItem | Comma, b']') => {
                self.expecting = Nothing;
                Some(Token::Closing)
            }
            (Comma, b',') => {
                self.expecting = Item;
                None
            }
            (Opening | Comma | Nothing, _) | (_, b',' | b']' | b'}') => Some(Token::Stray),
            (FirstItem | Item | Value, _) => {
                self.value = Some(OpenValue { gap: offset, ..OpenValue::default() });
                if self.expecting != Value {
                    self.expecting = Comma;
                }
                None
            }
        }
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
