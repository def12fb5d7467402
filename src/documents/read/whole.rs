//! A whole file as one document.

use std::io::Read;

use super::fields::Fields;
use super::page::{Pages, Text, declared_encoding};
use super::source::{Counter, Fault, Source};
use super::text_input::TextInput;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Problem};
use crate::records::input::split_name;

/// The file's text; of an HTML page, the visible text.
pub fn read(source: &Source, fields: &Fields, counter: &Counter) -> Result<Text<'static>, Problem> {
    let TextInput { input, mark, encoding, .. } = TextInput::open(source, fields, counter)
        .map_err(|fault| match fault {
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
    let page_rule = if is_named_so { Pages::All } else { pages };
    let declared = mark.is_empty().then(|| declared_encoding(&bytes, page_rule)).flatten();
    let text = Text::unless_binary(&bytes, declared.unwrap_or(encoding), pages)?;
    Ok(Text { words: text.words.into_owned().into(), ..text })
}
