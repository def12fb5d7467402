//! Decides how each source divides into documents: by the options, its name and its first bytes.

use std::cell::LazyCell;
use std::sync::Arc;

use super::fields::Fields;
use super::sniff::{Start, has_text_field, is_named_json, opens_array};
use super::source::{Source, Splitting, is_standard};
use super::sources::Sources;
use crate::Result;
use crate::documents::options::DocumentOptions;
use crate::formats::Format;
use crate::records::compression::Compression;
use crate::records::input::{ARROW_FILE, split_name};

/// The rules for an input, or for a reference.
pub struct Divider<'a> {
    pub options: &'a DocumentOptions,
    fields: Arc<Fields>,
    /// The flags for the input do not force a reference into a format that it visibly lacks.
    is_reference: bool,
    /// Whether `lines` or `whole` is meant for other files than those that show records.
    keeps_records: bool,
    must_check_all: bool,
}

/// How many files show records, and how many do not.
#[derive(Default)]
struct Kinds {
    with_records: usize,
    plain: usize,
}

/// Divides an input and its reference. One flag serves both, so each depends on what the other is.
pub fn divide_beside(
    (mut divider, input): (Divider, &mut Sources),
    (mut reference_divider, reference): (Divider, &mut Sources),
    must_check_all: bool,
) -> Result<()> {
    reference_divider.is_reference = true;
    divider.must_check_all = must_check_all;
    let options = divider.options;
    if options.lines {
        divider.keeps_records = must_check_all
            || !options.against_fields.is_empty()
            || reference_divider.starts_with_text(reference)?;
        reference_divider.keeps_records = must_check_all || divider.starts_with_text(input)?;
    } else if options.whole && reference.len() > 0 {
        let (own, other) = (divider.kinds(input)?, reference_divider.kinds(reference)?);
        divider.keeps_records = own.with_records >= own.plain && other.plain > 0;
        // Nothing contains a whole file of records, so all would pass for clean.
        reference_divider.keeps_records =
            must_check_all || other.with_records >= other.plain && own.plain > 0;
    }
    divider.divide(input)?;
    reference_divider.divide(reference)
}

impl<'a> Divider<'a> {
    pub fn new(options: &'a DocumentOptions, fields: &Fields) -> Self {
        let fields = fields.clone().into();
        Self { options, fields, is_reference: false, keeps_records: false, must_check_all: false }
    }

    /// Whether there is a first file, which is not one of records.
    fn starts_with_text(&self, sources: &Sources) -> Result<bool> {
        let mut files = sources.iter();
        let first = files.find(|file| !file.as_ref().is_ok_and(|file| file.size() == Some(0)));
        let is_text = |first: Source| match first.is_file() {
            true => Start::of(&first, &self.fields).records == 0 && !self.shows_records(&first),
            false => self.is_reference,
        };
        Ok(first.transpose()?.is_some_and(is_text))
    }

    fn kinds(&self, sources: &Sources) -> Result<Kinds> {
        let mut kinds = Kinds::default();
        for source in sources.iter() {
            let source = source?;
            if source.size() != Some(0) && sidecar(&source).is_none() {
                match self.has_records(&source) {
                    true => kinds.with_records += 1,
                    false => kinds.plain += 1,
                }
            }
        }
        Ok(kinds)
    }

    /// A pipe shows nothing, so the flags say.
    fn has_records(&self, source: &Source) -> bool {
        let is_told = self.options.names_records() || self.options.csv;
        !source.is_file() && is_told || self.shows_records(source)
    }

    /// Whether a file has records with the text field, by its name and its start alone.
    pub fn shows_records(&self, source: &Source) -> bool {
        source.is_file()
            && (Splitting::columnar_by_name(&source.path).is_some()
                || self.with_text_field(source).is_some())
    }

    pub fn divide(&self, sources: &mut Sources) -> Result<()> {
        let (mut doubtful, mut has_json_shards) = (Vec::new(), false);
        for number in 0..sources.len() {
            let source = sources.get(number)?;
            let is_alone = sources.len() == 1;
            let sidecar = sidecar(&source).filter(|_| !(is_alone && source.is_named()));
            // Of several named pipes, a later one may get its writer only when an earlier one has ended.
            let may_look = source.is_file() || is_alone || is_standard(&source.path);
            let is_whole = self.options.whole && !(self.keeps_records && self.has_records(&source));
            match sidecar
                .or(is_whole.then_some(Splitting::Whole))
                .or_else(|| self.columnar(&source, may_look))
                .or_else(|| self.text(&source, may_look))
            {
                Some(splitting) => {
                    sources.splittings[number] = splitting;
                    has_json_shards |= splitting == Splitting::JsonLines && is_named_json(&source);
                }
                None => doubtful.push(number),
            }
        }
        for number in doubtful.into_iter().filter(|_| has_json_shards) {
            sources.splittings[number] = Splitting::JsonLines;
        }
        if sources.are_mostly_whole()? { self.excuse_data_files(sources) } else { Ok(()) }
    }

    /// Among whole files, as in a folder of code, a table or list without the text field is one more.
    fn excuse_data_files(&self, sources: &mut Sources) -> Result<()> {
        let mut lacking = Vec::new();
        let mut is_field_found = false;
        for source in sources.with(Splitting::has_records) {
            let source = source?;
            if source.splitting.is_columnar() || source.is_named() || self.has_text_objects(&source)
            {
                is_field_found = true;
            } else if !(self.must_check_all && source.splitting == Splitting::JsonLines) {
                lacking.push(source.number);
            }
        }
        // A field that was named and is found nowhere is misspelt.
        if is_field_found || self.options.text_fields.is_empty() {
            lacking.into_iter().for_each(|number| sources.splittings[number] = Splitting::Whole);
        }
        Ok(())
    }

    /// A list of bare strings does not count, since programs keep their settings in those.
    fn has_text_objects(&self, source: &Source) -> bool {
        has_text_field(source, &self.fields) && !Start::of(source, &self.fields).lists_strings
    }

    /// How the name of a file divides it, if it then has the text field.
    fn with_text_field(&self, source: &Source) -> Option<Splitting> {
        let start = LazyCell::new(|| Start::of(source, &self.fields));
        let splitting = match &*split_name(&source.path).1 {
            _ if !source.is_file() => return None,
            "wet" => return Some(Splitting::Wet),
            "csv" | "tsv" => Splitting::Csv,
            "json" if start.is_array => Splitting::JsonArray,
            _ => return start.has_text.then_some(Splitting::JsonLines),
        };
        has_text_field(&source.split_as(splitting), &self.fields).then_some(splitting)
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
    fn text(&self, source: &Source, may_look: bool) -> Option<Splitting> {
        let DocumentOptions { lines, jsonl, skip_invalid, .. } = *self.options;
        let names_table = self.options.csv || self.options.no_header;
        let names_records = self.options.names_records();
        if lines && !names_records && !names_table {
            let records = self.keeps_records.then(|| self.with_text_field(source)).flatten();
            return records.or(Some(Splitting::Lines));
        }
        let format = Format::of_path(&source.path);
        let start = LazyCell::new(|| Start::of(source, &self.fields));
        let holds_records = || start.records > 0;
        // With `lines` beside them, the flags for records are only for what shows itself to be such.
        let is_told = source.is_named() && (!lines || !source.is_file());
        let is_told_json = jsonl && is_told && !self.is_reference;
        let is_table = match format {
            Some(Format::Delimited) => {
                names_table || !(is_told_json || names_records && holds_records())
            }
            _ => names_table && is_told && !holds_records() && !start.is_array,
        };
        let (compression, extension) = split_name(&source.path);
        let is_dot_json = extension == "json";
        let is_json = is_dot_json || format == Some(Format::JsonLines);
        let is_piped_array =
            || may_look && source.peek(|piped| opens_array(&piped.start)) == Some(true);
        let is_array = || if source.is_file() { start.is_array } else { is_piped_array() };
        let is_excused = self.is_reference && source.is_file() && !skip_invalid;
        Some(if extension == "wet" {
            Splitting::Wet
        } else if is_table {
            Splitting::Csv
        } else if (is_json || names_records && is_told) && is_array() {
            Splitting::JsonArray
        } else if is_dot_json
            && names_records
            && start.is_object
            && !holds_records()
            && (is_told || has_text_field(&source.split_as(Splitting::JsonObjects), &self.fields))
        {
            Splitting::JsonObjects
        } else if format == Some(Format::JsonLines)
            || names_records && (is_told && !is_excused || holds_records())
            || is_dot_json && start.records > 1
        {
            Splitting::JsonLines
        } else if is_dot_json && (start.has_text || start.is_empty) {
            let is_compressed = compression != Compression::None;
            (is_compressed || names_records).then_some(Splitting::JsonLines)?
        } else if lines {
            Splitting::Lines
        } else {
            Splitting::Whole
        })
    }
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
