//! The options that say how files divide into documents, and which text of each counts.

use std::fmt;
use std::sync::Arc;

use super::notice::Notice;
use crate::Message;

/// How inputs divide into documents. By default, a file named as JSON Lines, CSV, TSV, Parquet, Arrow
/// or WET holds records, and so does a `.json` file with an array or lines of them. Any other is one document.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct DocumentOptions {
    /// Each line is a document. Beside an option for records, it is for the files that hold none.
    pub lines: bool,
    /// Each file is one document, whatever its name. Where only the input or only the reference has
    /// records, it is for the other.
    pub whole: bool,
    /// Each line is a JSON record: in a named file, and in the files of a folder that start with one.
    /// Naming a field implies it, but for CSV and Parquet files.
    pub jsonl: bool,
    /// Named files are tables with a header, whatever their names.
    pub csv: bool,
    /// Tables have no header, and their fields are named by their positions, from 1. Implies `csv`.
    pub no_header: bool,
    /// The fields or columns whose text counts, one after another; `text` if there are none. Letter
    /// case need not match. `a.b` reaches inside `a`, or inside each of its items; `a[0]` takes one
    /// item, and `a[role=user]` those with that value.
    pub text_fields: Vec<String>,
    /// The text fields of a [reference](super::Cleaner::against), where they differ from the input's.
    pub against_fields: Vec<String>,
    /// Each file, line or field is HTML. One that starts with a doctype or `<html` is taken so anyway.
    pub html: bool,
    /// Only [`html`](Self::html) makes a page of a text, so that markup counts as code does. Comparing
    /// [by symbols or exactly](crate::text::By) implies it.
    pub keep_markup: bool,
    /// In CSV and TSV, a quote is an ordinary character.
    pub no_quotes: bool,
    /// The field that holds a record's id, which every record must then have. Without it, `id` is
    /// taken where it is present.
    pub id_field: Option<String>,
    /// In folders, only the files that match one of these globs are read. One with a slash is for
    /// the path within the folder, and one without for the file's name.
    pub include: Vec<String>,
    /// In folders, hidden files and folders are read too.
    pub hidden: bool,
    /// The WHATWG label of the encoding of every file without a byte-order mark or a declared charset.
    pub encoding: Option<String>,
    /// A malformed record or a damaged file is skipped, rather than an error.
    pub skip_invalid: bool,
    /// Hears of skipped documents and the like, in the order of the input.
    #[allow(clippy::type_complexity, reason = "an alias would hide it from the docs")]
    pub on_notice: Option<Arc<dyn Fn(Message) + Send + Sync>>,
    /// Hears of the skipped documents in its place, for a caller that counts them apart.
    pub(crate) on_skip: Option<fn(Message)>,
}

impl DocumentOptions {
    pub(super) fn notify(&self, notice: Notice) {
        match (&notice, self.on_skip, &self.on_notice) {
            (Notice::Skipped(..), Some(listener), _) => listener(notice.message()),
            (_, _, Some(listener)) => listener(notice.message()),
            _ => {}
        }
    }

    /// The options by which a reference is read: these, with its text fields if it has others.
    pub(super) fn for_reference(&self) -> Self {
        let mut options = self.clone();
        if !self.against_fields.is_empty() {
            options.text_fields = self.against_fields.clone();
        }
        options
    }

    /// Whether the caller has said that there are records, outright or by naming a field.
    pub(super) fn names_records(&self) -> bool {
        self.jsonl || !self.text_fields.is_empty() || self.id_field.is_some()
    }

    /// Whether the caller has said that there are tables.
    pub(super) fn names_tables(&self) -> bool {
        self.csv || self.no_header
    }
}

impl fmt::Debug for DocumentOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DocumentOptions")
            .field("text_fields", &self.text_fields)
            .field("id_field", &self.id_field)
            .finish_non_exhaustive()
    }
}
