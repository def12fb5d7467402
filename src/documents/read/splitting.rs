//! Decides how each source divides into documents: by the options, its name and its first bytes.

use std::cell::LazyCell;

use super::fields::Fields;
use super::sniff::Start;
use super::source::{Source, Splitting, is_standard};
use super::sources::Sources;
use crate::Result;
use crate::documents::options::DocumentOptions;
use crate::formats::Format;
use crate::io::input::{ARROW_FILE, Compression, split_name};

/// The rules for an input, or for a reference.
pub struct Divider<'a> {
    pub options: &'a DocumentOptions,
    pub fields: &'a Fields,
    /// The flags for the input do not force a reference into a format that it visibly lacks.
    pub is_reference: bool,
    /// Whether the documents that it is compared with are anything but lines of JSON.
    pub is_beside_text: bool,
}

impl<'a> Divider<'a> {
    pub fn new(options: &'a DocumentOptions, fields: &'a Fields) -> Self {
        Self { options, fields, is_reference: false, is_beside_text: false }
    }

    /// Whether there is a first file, which does not start with a JSON record.
    pub fn starts_with_text(&self, sources: &Sources) -> Result<bool> {
        let first =
            sources.iter().find(|own| own.as_ref().map_or(true, |own| own.size() != Some(0)));
        let is_text =
            |first: Source| first.is_file() && Start::of(&first, self.fields).records == 0;
        Ok(first.transpose()?.is_some_and(is_text))
    }

    pub fn divide(&self, sources: &mut Sources) -> Result<()> {
        let (mut doubtful, mut has_json_shards) = (Vec::new(), false);
        for number in 0..sources.len() {
            let source = sources.get(number)?;
            let is_alone = sources.len() == 1;
            let sidecar = sidecar(&source).filter(|_| !(is_alone && source.is_named()));
            // Of several named pipes, a later one may get its writer only when an earlier one has ended.
            let may_look = source.is_file() || is_alone || is_standard(&source.path);
            match sidecar
                .or_else(|| self.columnar(&source, may_look))
                .or_else(|| self.text(&source))
            {
                Some(splitting) => {
                    sources.splittings[number] = splitting;
                    has_json_shards |= splitting == Splitting::JsonLines && is_named_json(&source);
                }
                None => doubtful.push(number),
            }
        }
        if has_json_shards {
            doubtful
                .into_iter()
                .for_each(|number| sources.splittings[number] = Splitting::JsonLines);
        }
        Ok(())
    }

    fn columnar(&self, source: &Source, may_look: bool) -> Option<Splitting> {
        let named = Splitting::columnar_by_name(&source.path);
        if named.is_some() && !source.is_named() && source.size() == Some(0) {
            return Some(Splitting::Whole);
        }
        let look = || {
            source.peek(|peeked| match peeked.is_parquet() {
                true => Some(Splitting::Parquet),
                // The stream's signature is too weak for a file, which can have a name.
                false => (peeked.start.starts_with(ARROW_FILE)
                    || peeked.is_arrow() && !source.is_file())
                .then_some(Splitting::Arrow),
            })?
        };
        let is_worth_a_look = may_look && (source.is_named() || self.options.names_records());
        named.or_else(|| is_worth_a_look.then(look).flatten())
    }

    /// `None` for a `.json` file of one record or none: a shard among shards, and else one document.
    fn text(&self, source: &Source) -> Option<Splitting> {
        let DocumentOptions { lines, jsonl, csv, skip_invalid, .. } = *self.options;
        let (format, names_records) = (Format::of_path(&source.path), self.options.names_records());
        let start = LazyCell::new(|| Start::of(source, self.fields));
        let holds_records = || start.records > 0;
        if lines && !names_records && !csv {
            let is_mismatched = self.is_beside_text && start.has_text;
            return Some(if is_mismatched { Splitting::JsonLines } else { Splitting::Lines });
        }
        let may_be_table = || !jsonl || self.is_reference && !holds_records();
        let names_a_column = || {
            !self.options.text_fields.is_empty()
                || names_records && !lines && source.is_named() && !holds_records()
        };
        let is_table =
            format == Some(Format::Delimited) && (csv || names_a_column() && may_be_table());
        // With `lines` beside them, the flags for records are only for what shows itself to be such.
        let is_told = source.is_named() && (!lines || !source.is_file());
        let is_excused = self.is_reference && source.is_file() && !skip_invalid;
        Some(if is_table || csv && is_told && !holds_records() {
            Splitting::Csv
        } else if format == Some(Format::JsonLines)
            || names_records && (is_told && !is_excused || holds_records())
        {
            Splitting::JsonLines
        } else if is_named_json(source) && (start.has_text || start.is_empty) {
            let is_compressed = split_name(&source.path).0 != Compression::None;
            (start.records > 1 || is_compressed || names_records).then_some(Splitting::JsonLines)?
        } else if lines {
            Splitting::Lines
        } else {
            Splitting::Whole
        })
    }
}

fn is_named_json(source: &Source) -> bool {
    split_name(&source.path).1 == "json"
}

/// Whether `datasets` has cached the result of some work under this name.
pub fn is_cache_name(name: &str) -> bool {
    name.starts_with("cache-") && name.ends_with(".arrow")
}

/// The files that Spark, Hadoop and `datasets` keep beside their shards.
fn sidecar(source: &Source) -> Option<Splitting> {
    let is_in_dataset = || source.path.with_file_name("dataset_info.json").exists();
    match source.path.file_name()?.to_str()? {
        "_common_metadata" | "dataset_info.json" | "dataset_dict.json" => Some(Splitting::Sidecar),
        "state.json" if is_in_dataset() => Some(Splitting::Sidecar),
        "_metadata" => Some(Splitting::Stale),
        name if name.starts_with('.') && name.ends_with(".crc") => Some(Splitting::Stale),
        name => (is_cache_name(name) && is_in_dataset()).then_some(Splitting::Stale),
    }
}
