//! Decides how each source divides into documents: by the options, its name and its first bytes.

use std::cell::OnceCell;
use std::sync::Arc;

use super::fields::Fields;
use super::sniff::{FileStart, has_text_field, opens_array};
use super::source::{Source, Splitting, is_standard};
use super::sources::Sources;
use crate::Result;
use crate::documents::options::DocumentOptions;
use crate::formats::Format;
use crate::records::compression::Compression;
use crate::records::input::{ARROW_FILE, split_name};

/// The rules for an input, or for a reference.
pub struct Splitter<'a> {
    pub options: &'a DocumentOptions,
    fields: Arc<Fields>,
    /// The options for the input do not force a reference into a format that it visibly lacks.
    is_reference: bool,
    /// Whether `lines` or `whole` is meant for other files than those that show records.
    keeps_records: bool,
    /// Whether what is kept will be called clean.
    must_check_all: bool,
}

/// How many files show records, and how many do not.
#[derive(Default)]
struct FileCounts {
    with_records: usize,
    plain: usize,
}

impl FileCounts {
    /// Whether these files are mostly records, so that `whole` must be meant for the others.
    fn are_records_beside(&self, others: &Self) -> bool {
        self.with_records >= self.plain && others.plain > 0
    }
}

/// Divides an input and its reference. One option serves both, so each depends on what the other is.
pub fn divide_beside(
    (mut input_divider, input): (Splitter, &mut Sources),
    (mut reference_divider, reference): (Splitter, &mut Sources),
    must_check_all: bool,
) -> Result<()> {
    reference_divider.is_reference = true;
    input_divider.must_check_all = must_check_all;

    let options = input_divider.options;
    if options.lines {
        input_divider.keeps_records = must_check_all
            || !options.against_fields.is_empty()
            || reference_divider.starts_with_text(reference)?;
        reference_divider.keeps_records =
            must_check_all || input_divider.starts_with_text(input)?;
    } else if options.whole && reference.len() > 0 {
        let input_files = input_divider.count_files(input)?;
        let reference_files = reference_divider.count_files(reference)?;
        input_divider.keeps_records = input_files.are_records_beside(&reference_files);
        // Nothing contains a whole file of records, so all would pass for clean.
        reference_divider.keeps_records =
            must_check_all || reference_files.are_records_beside(&input_files);
    }

    input_divider.divide(input)?;
    reference_divider.divide(reference)
}

impl<'a> Splitter<'a> {
    pub fn new(options: &'a DocumentOptions, fields: &Fields) -> Self {
        let fields = fields.clone().into();
        Self { options, fields, is_reference: false, keeps_records: false, must_check_all: false }
    }

    /// Sets the splitting of each source.
    pub fn divide(&self, sources: &mut Sources) -> Result<()> {
        let is_alone = sources.len() == 1;
        let mut undecided = Vec::new();
        let mut has_json_shards = false;
        for number in 0..sources.len() {
            let source = sources.get(number)?;
            match self.splitting_of(&source, is_alone) {
                Some(splitting) => {
                    sources.splittings[number] = splitting;
                    has_json_shards |= splitting == Splitting::JsonLines && source.is_named_json();
                }
                None => undecided.push(number),
            }
        }

        if has_json_shards {
            for number in undecided {
                sources.splittings[number] = Splitting::JsonLines;
            }
        }
        if sources.are_mostly_whole()? {
            self.excuse_data_files(sources)?;
        }
        Ok(())
    }

    /// `None` for a `.json` file of one record or none: a shard among shards, and else one document.
    fn splitting_of(&self, source: &Source, is_alone: bool) -> Option<Splitting> {
        let is_only_input = is_alone && source.is_named();
        if !is_only_input && let Some(splitting) = sidecar(source) {
            return Some(splitting);
        }
        if self.options.whole && !(self.keeps_records && self.has_records(source)) {
            return Some(Splitting::Whole);
        }

        // Of several named pipes, a later one may get its writer only when an earlier one has ended.
        let may_look = source.is_file() || is_alone || is_standard(&source.path);
        self.columnar(source, may_look).or_else(|| self.text(source, may_look))
    }

    /// Parquet or Arrow, if the source's name or signature says so.
    fn columnar(&self, source: &Source, may_look: bool) -> Option<Splitting> {
        if let Some(splitting) = Splitting::columnar_by_name(&source.path) {
            let is_empty_shard = !source.is_named() && source.is_empty();
            return Some(if is_empty_shard { Splitting::Whole } else { splitting });
        }

        let is_worth_a_look = may_look && (source.is_named() || self.options.names_records());
        if !is_worth_a_look {
            return None;
        }
        source.peek(|peeked| {
            if peeked.is_parquet() {
                return Some(Splitting::Parquet);
            }
            // The stream's signature is too weak for a file, which can have a name.
            let is_piped_stream = !source.is_file() && peeked.is_arrow();
            (peeked.start.starts_with(ARROW_FILE) || is_piped_stream).then_some(Splitting::Arrow)
        })?
    }

    fn text(&self, source: &Source, may_look: bool) -> Option<Splitting> {
        let options = self.options;
        let names_lines_alone =
            options.lines && !options.names_records() && !options.names_tables();
        if !names_lines_alone {
            return Clues::new(self, source, may_look).splitting();
        }
        if self.keeps_records
            && let Some(splitting) = self.with_text_field(source)
        {
            return Some(splitting);
        }
        Some(Splitting::Lines)
    }

    /// Among whole files, as in a folder of code, a table or list without the text field is one more.
    fn excuse_data_files(&self, sources: &mut Sources) -> Result<()> {
        let mut lacking = Vec::new();
        let mut is_field_found = false;
        for source in sources.with(Splitting::has_records) {
            let source = source?;
            let stays_records = source.splitting.is_columnar()
                || source.is_named()
                || self.has_text_objects(&source);
            if stays_records {
                is_field_found = true;
            } else if !(self.must_check_all && source.splitting == Splitting::JsonLines) {
                lacking.push(source.number);
            }
        }

        // A field that was named and is found nowhere is misspelt.
        if is_field_found || self.options.text_fields.is_empty() {
            for number in lacking {
                sources.splittings[number] = Splitting::Whole;
            }
        }
        Ok(())
    }

    /// Whether there is a first file with any content, which is not one of records.
    fn starts_with_text(&self, sources: &Sources) -> Result<bool> {
        for source in sources.iter() {
            let source = source?;
            if source.is_empty() {
                continue;
            }
            if !source.is_file() {
                return Ok(self.is_reference);
            }
            let starts_with_records = FileStart::of(&source, &self.fields).records > 0;
            return Ok(!starts_with_records && !self.shows_records(&source));
        }
        Ok(false)
    }

    fn count_files(&self, sources: &Sources) -> Result<FileCounts> {
        let mut counts = FileCounts::default();
        for source in sources.iter() {
            let source = source?;
            if source.is_empty() || sidecar(&source).is_some() {
                continue;
            }
            if self.has_records(&source) {
                counts.with_records += 1;
            } else {
                counts.plain += 1;
            }
        }
        Ok(counts)
    }

    /// As [`Self::shows_records`]. A pipe shows nothing, so for one the options say.
    fn has_records(&self, source: &Source) -> bool {
        if source.is_file() {
            self.shows_records(source)
        } else {
            self.options.names_records() || self.options.csv
        }
    }

    /// Whether a file has records with the text field, by its name and its start alone.
    pub fn shows_records(&self, source: &Source) -> bool {
        source.is_file()
            && (Splitting::columnar_by_name(&source.path).is_some()
                || self.with_text_field(source).is_some())
    }

    /// Whether its records are objects with the text field. A list of bare strings does not count,
    /// since programs keep their settings in those.
    fn has_text_objects(&self, source: &Source) -> bool {
        has_text_field(source, &self.fields) && !FileStart::of(source, &self.fields).lists_strings
    }

    /// How the name of a file divides it, if it then has the text field.
    fn with_text_field(&self, source: &Source) -> Option<Splitting> {
        if !source.is_file() {
            return None;
        }
        let splitting = match &*source.extension() {
            "wet" => return Some(Splitting::Wet),
            "csv" | "tsv" => Splitting::Csv,
            extension => {
                let start = FileStart::of(source, &self.fields);
                if extension != "json" || !start.is_array {
                    return start.has_text.then_some(Splitting::JsonLines);
                }
                Splitting::JsonArray
            }
        };
        has_text_field(&source.split_as(splitting), &self.fields).then_some(splitting)
    }
}

/// What the options, the name and the start of a text source say of its format.
struct Clues<'a> {
    divider: &'a Splitter<'a>,
    source: &'a Source,
    /// Whether its start may be read now, even if it is a pipe.
    may_look: bool,
    /// The format that its name stands for.
    format: Option<Format>,
    extension: String,
    is_compressed: bool,
    /// Whether the options for records hold for it even if it shows none.
    is_told: bool,
    /// It is read only when it is asked for, since most files are told by their names.
    start: OnceCell<FileStart>,
}

impl<'a> Clues<'a> {
    fn new(divider: &'a Splitter<'a>, source: &'a Source, may_look: bool) -> Self {
        let (compression, extension) = split_name(&source.path);
        Self {
            divider,
            source,
            may_look,
            format: Format::of_path(&source.path),
            extension,
            is_compressed: compression != Compression::None,
            // With `lines` beside them, those options are only for what shows itself to be records.
            is_told: source.is_named() && (!divider.options.lines || !source.is_file()),
            start: OnceCell::new(),
        }
    }

    /// The first format that fits. `None` leaves it to the files beside it.
    fn splitting(&self) -> Option<Splitting> {
        let options = self.divider.options;
        if self.extension == "wet" {
            Some(Splitting::Wet)
        } else if self.is_table() {
            Some(Splitting::Csv)
        } else if self.is_json_array() {
            Some(Splitting::JsonArray)
        } else if self.is_json_objects() {
            Some(Splitting::JsonObjects)
        } else if self.is_json_lines() {
            Some(Splitting::JsonLines)
        } else if self.may_be_small_shard() {
            (self.is_compressed || options.names_records()).then_some(Splitting::JsonLines)
        } else if options.lines {
            Some(Splitting::Lines)
        } else {
            Some(Splitting::Whole)
        }
    }

    fn start(&self) -> &FileStart {
        self.start.get_or_init(|| FileStart::of(self.source, &self.divider.fields))
    }

    fn holds_records(&self) -> bool {
        self.start().records > 0
    }

    fn is_named_json(&self) -> bool {
        self.extension == "json"
    }

    fn is_table(&self) -> bool {
        let options = self.divider.options;
        if self.format != Some(Format::Delimited) {
            return options.names_tables()
                && self.is_told
                && !self.holds_records()
                && !self.start().is_array;
        }
        if options.names_tables() {
            return true;
        }
        let is_told_json = options.jsonl && self.is_told && !self.divider.is_reference;
        let is_json = is_told_json || (options.names_records() && self.holds_records());
        !is_json
    }

    fn is_json_array(&self) -> bool {
        let may_be_json = self.is_named_json()
            || self.format == Some(Format::JsonLines)
            || (self.divider.options.names_records() && self.is_told);
        if !may_be_json {
            false
        } else if self.source.is_file() {
            self.start().is_array
        } else {
            self.may_look && self.source.peek(|peeked| opens_array(&peeked.start)) == Some(true)
        }
    }

    fn is_json_objects(&self) -> bool {
        let Splitter { options, fields, .. } = self.divider;
        let has_text = || has_text_field(&self.source.split_as(Splitting::JsonObjects), fields);
        self.is_named_json()
            && options.names_records()
            && self.start().is_object
            && !self.holds_records()
            && (self.is_told || has_text())
    }

    fn is_json_lines(&self) -> bool {
        let Splitter { options, is_reference, .. } = self.divider;
        let must_show_records = *is_reference && self.source.is_file() && !options.skip_invalid;
        let is_taken_on_trust = self.is_told && !must_show_records;
        self.format == Some(Format::JsonLines)
            || (options.names_records() && (is_taken_on_trust || self.holds_records()))
            || (self.is_named_json() && self.start().records > 1)
    }

    /// Whether it is a `.json` file of one record with text, or of none.
    fn may_be_small_shard(&self) -> bool {
        self.is_named_json() && (self.start().has_text || self.start().is_empty)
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
