//! Bytes to text. An encoding is marked, declared or given, and never guessed.

use std::borrow::Cow;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::notice::Problem;
use crate::input::{Input, Peeked};
use crate::{Error, Result};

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
    pub fn or_declared(self, label: Option<&[u8]>) -> Self {
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        let declared = label
            .and_then(Encoding::for_label_no_replacement)
            .filter(|declared| declared.output_encoding() != encoding_rs::UTF_8);
        Self(declared.or(self.0.filter(|given| given.is_ascii_compatible())))
    }

    /// Takes off a byte-order mark, which it reports. UTF-16 and the like become UTF-8 here, since
    /// their lines cannot be found in their bytes; other text is left for [`Self::text`].
    pub fn stream(self, input: Input<'static>) -> std::io::Result<(Input<'static>, bool)> {
        let Peeked { start, input } = Peeked::new(input, |start| {
            start.len() >= 3 || start.first().is_some_and(u8::is_ascii)
        })?;
        let is_marked = Encoding::for_bom(&start).is_some();
        let given = self.0.filter(|given| !given.is_ascii_compatible() && !is_marked);
        if !is_marked && given.is_none() {
            return Ok((input, false));
        }
        let mut builder = DecodeReaderBytesBuilder::new();
        Ok((
            Box::new(builder.encoding(given).utf8_passthru(true).strip_bom(true).build(input)),
            is_marked,
        ))
    }

    pub fn text(self, bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
        if memchr::memchr(0, bytes).is_some() {
            return Err(Problem::Binary);
        }
        self.record(bytes)
    }

    /// [`Self::text`] for what is text by its place, whatever bytes it has.
    pub fn record(self, bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
        // ISO-2022-JP is all ASCII, and so would pass for UTF-8.
        let is_escaped = self.0 == Some(encoding_rs::ISO_2022_JP) && bytes.is_ascii();
        let decoded = || self.0?.decode_without_bom_handling_and_without_replacement(bytes);
        str::from_utf8(bytes)
            .ok()
            .filter(|_| !is_escaped)
            .map(Cow::from)
            .or_else(decoded)
            .ok_or(Problem::Encoding)
    }
}
