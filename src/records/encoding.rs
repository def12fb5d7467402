//! Bytes to text. An encoding is marked, declared or given, and never guessed.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// No UTF-8 has this byte.
const INVALID: u8 = 0xff;

/// A text encoding. The default is UTF-8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl Encoding {
    /// The encoding of the byte-order mark with which an input starts, and the mark's length.
    pub fn marked(start: &[u8]) -> Option<(Self, usize)> {
        encoding_rs::Encoding::for_bom(start).map(|(encoding, length)| (Self(encoding), length))
    }

    pub fn is_utf16(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    /// The bytes of a code unit.
    #[inline]
    pub fn unit_bytes(self) -> usize {
        if self.is_utf16() { 2 } else { 1 }
    }

    /// The code unit with which `bytes` start.
    #[inline]
    pub fn first_unit(self, bytes: &[u8]) -> Option<u16> {
        if self.0 == UTF_16LE {
            bytes.first_chunk().copied().map(u16::from_le_bytes)
        } else if self.0 == UTF_16BE {
            bytes.first_chunk().copied().map(u16::from_be_bytes)
        } else {
            bytes.first().copied().map(u16::from)
        }
    }

    /// The bytes in UTF-8. What cannot be decoded stays invalid, so that it spoils only its cell. Half a
    /// surrogate pair, which Python and JavaScript write as they find it, becomes U+FFFD.
    #[inline]
    pub fn to_utf8(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        if self.0 == UTF_8 {
            return bytes.into();
        }
        let (text, has_errors) = self.0.decode_without_bom_handling(bytes);
        if has_errors && !self.is_utf16() {
            let valid_stretches = text.split(char::REPLACEMENT_CHARACTER).map(str::as_bytes);
            return Vec::from_iter(valid_stretches).join(&INVALID).into();
        }
        text.into_owned().into_bytes().into()
    }
}

#[cfg(feature = "documents")]
impl Encoding {
    /// The encoding with this label on the web or in Python.
    pub fn labelled(label: &str) -> Option<Self> {
        let spellings = [label, &label.replace(['-', '_'], ""), &label.replace('_', "-")];
        let known = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        spellings.into_iter().find_map(known).map(Self)
    }

    /// The encoding that a page declares. A page whose label could be read as ASCII is not in UTF-16,
    /// whatever it says.
    pub fn declared(label: &[u8]) -> Option<Self> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label)?;
        Some(Self(encoding.output_encoding()))
    }

    /// The text, or `None` if the bytes are not in this encoding.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self.to_utf8(bytes) {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::from),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::from),
        }
    }

    /// An ASCII character as it is stored.
    pub fn encode(self, character: u8) -> Vec<u8> {
        if self.0 == UTF_16LE {
            vec![character, 0]
        } else if self.0 == UTF_16BE {
            vec![0, character]
        } else {
            vec![character]
        }
    }

    /// Whether the next byte is the second of a character, although it may look like `\` or `]`.
    pub fn hides_next(self, unit: u16) -> bool {
        use encoding_rs::{BIG5, EUC_KR, GB18030, GBK, SHIFT_JIS};
        match unit {
            0x81..=0x9f | 0xe0..=0xfc if self.0 == SHIFT_JIS => true,
            0x81..=0xfe => [BIG5, EUC_KR, GB18030, GBK].contains(&self.0),
            _ => false,
        }
    }
}
