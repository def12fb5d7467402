//! Bytes to text. An encoding is marked, declared or given, and never guessed.

use std::borrow::Cow;

use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};

use crate::documents::notice::Problem;
use crate::{Error, Result};

/// The code units in which an input's line breaks are to be found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Units {
    Bytes,
    Utf16Le,
    Utf16Be,
}

impl Units {
    pub fn size(self) -> usize {
        if self == Self::Bytes { 1 } else { 2 }
    }

    /// An ASCII character as it is stored.
    pub fn encode(self, character: u8) -> Vec<u8> {
        match self {
            Self::Bytes => vec![character],
            Self::Utf16Le => vec![character, 0],
            Self::Utf16Be => vec![0, character],
        }
    }

    /// The unit with which `bytes` start.
    #[inline]
    pub fn first(self, bytes: &[u8]) -> Option<u16> {
        match self {
            Self::Bytes => bytes.first().copied().map(u16::from),
            Self::Utf16Le => bytes.first_chunk().copied().map(u16::from_le_bytes),
            Self::Utf16Be => bytes.first_chunk().copied().map(u16::from_be_bytes),
        }
    }

    /// UTF-16 becomes UTF-8. Other text is left for a [`Decoder`].
    #[inline]
    pub fn narrow(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let encoding = match self {
            Self::Bytes => return bytes.into(),
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        encoding.decode_without_bom_handling(bytes).0.into_owned().into_bytes().into()
    }
}

/// For text that is neither UTF-8 nor marked.
#[derive(Clone, Copy)]
pub struct Decoder(Option<&'static Encoding>);

impl Decoder {
    pub fn new(label: Option<&str>) -> Result<Self> {
        let known = |label: &str| {
            // Python's spelling of the commonest is not among the web's.
            let known = [label, &label.replace(['-', '_'], ""), &label.replace('_', "-")]
                .map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
            known.into_iter().flatten().next().ok_or_else(|| {
                Error::InvalidArgument(format!("there is no encoding {label:?}; set `DocumentOptions::encoding` to a label such as latin1"))
            })
        };
        label.map(known).transpose().map(Self)
    }

    /// What a page declares comes before what the caller has given.
    pub fn or_declared(self, declared: Option<&'static Encoding>) -> Self {
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        let declared = declared.filter(|declared| declared.output_encoding() != UTF_8);
        Self(declared.or(self.0.filter(|given| given.output_encoding() != UTF_8)))
    }

    /// The units of an input that starts so, and the length of its byte-order mark.
    pub fn units(self, start: &[u8]) -> (Units, usize) {
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or((self.0.unwrap_or(UTF_8), 0));
        match encoding {
            _ if encoding == UTF_16LE => (Units::Utf16Le, mark),
            _ if encoding == UTF_16BE => (Units::Utf16Be, mark),
            _ => (Units::Bytes, mark),
        }
    }

    pub fn text(self, bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
        // ISO-2022-JP is all ASCII, and so would pass for UTF-8.
        let is_escaped = self.0 == Some(ISO_2022_JP) && bytes.is_ascii();
        let decoded = || self.0?.decode_without_bom_handling_and_without_replacement(bytes);
        str::from_utf8(bytes)
            .ok()
            .filter(|_| !is_escaped)
            .map(Cow::from)
            .or_else(decoded)
            .ok_or(Problem::Encoding)
    }

    /// A line in which a byte that looks like ASCII is ASCII. In Shift_JIS and its like, `|` may be
    /// half of a character.
    pub fn unambiguous(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self.0.filter(|given| !given.is_single_byte()).map(|_| self.text(line)) {
            Some(Ok(Cow::Owned(text))) => text.into_bytes().into(),
            _ => line.into(),
        }
    }
}
