//! A whole file as one document.

use std::io::Read;

use super::fields::Fields;
use super::page::{Pages, Text};
use super::source::{Counter, Fault, Source};
use super::text_input::TextInput;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Problem};
use crate::io::input::split_name;

/// The file's text; of an HTML page, the visible text.
pub fn read(source: &Source, fields: &Fields, counter: &Counter) -> Result<Text<'static>, Problem> {
    let TextInput { input, units, .. } =
        TextInput::open(source, fields.decoder, counter).map_err(|fault| match fault {
            Fault::Unusable(problem) => problem,
            Fault::Damaged(_, cause) => Problem::Unreadable(cause),
            Fault::Fatal(crate::Error::Io { cause, .. }) => Problem::Unreadable(cause.to_string()),
            Fault::Fatal(error) => Problem::Unreadable(error.to_string()),
        })?;
    let size = source.size().unwrap_or(0);
    if size > MAX_DOCUMENT_BYTES as u64 {
        return Err(Problem::TooLarge);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let read = input.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Problem::Unreadable(error.to_string()))? > MAX_DOCUMENT_BYTES {
        return Err(Problem::TooLarge);
    }
    let is_named_so = matches!(&*split_name(&source.path).1, "html" | "htm" | "xhtml");
    let pages = if is_named_so && fields.pages != Pages::None { Pages::All } else { fields.pages };
    let bytes = units.narrow(&bytes);
    let Text { words, is_page } = Text::unless_binary(&bytes, fields.decoder, pages)?;
    Ok(Text { words: words.into_owned().into(), is_page })
}
