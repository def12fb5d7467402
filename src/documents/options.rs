use std::fmt;
use std::sync::Arc;

use super::notice::Notice;

/// How inputs divide into documents. By default, a file named as JSON Lines or Parquet holds
/// records, and any other is one document.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct DocumentOptions {
    /// Each line is a document.
    pub lines: bool,
    /// Each line is a JSON record: in a named file, and in the files of a folder that start with one.
    /// Naming a field implies it, but for CSV and Parquet files.
    pub jsonl: bool,
    /// Named files, and a folder's `.csv` and `.tsv` files, are tables with a header. Naming a text
    /// field implies it for files with those extensions.
    pub csv: bool,
    /// The fields or columns whose text counts, one after another; `text` if there are none. Letter
    /// case need not match, and `a.b` reaches inside `a`.
    pub text_fields: Vec<String>,
    /// The field that holds a record's id, which every record must then have. Without it, `id` is
    /// taken where it is present.
    pub id_field: Option<String>,
    /// In folders, only the files that match one of these globs are read. One with a slash is for
    /// the path within the folder, and one without for the file's name.
    pub include: Vec<String>,
    /// In folders, hidden files and folders are read too.
    pub hidden: bool,
    /// The WHATWG label of the encoding of text that is neither UTF-8 nor marked.
    pub encoding: Option<String>,
    /// A malformed record is skipped, rather than an error.
    pub skip_invalid: bool,
    /// Hears of skipped documents and the like, in the order of the input.
    #[allow(clippy::type_complexity, reason = "an alias would hide it from the docs")]
    pub on_notice: Option<Arc<dyn Fn(Notice) + Send + Sync>>,
}

impl DocumentOptions {
    pub(super) fn notify(&self, notice: Notice) {
        self.on_notice.iter().for_each(|listener| listener(notice.clone()));
    }

    pub(super) fn names_records(&self) -> bool {
        self.jsonl || !self.text_fields.is_empty() || self.id_field.is_some()
    }
}

impl fmt::Debug for DocumentOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text_fields, id_field, .. } = self;
        f.debug_struct("DocumentOptions")
            .field("text_fields", text_fields)
            .field("id_field", id_field)
            .finish_non_exhaustive()
    }
}
