//! What happens to a document without usable text: it is skipped and reported, or the run ends.

use super::fields::Fields;
use super::source::Source;
use super::sources::Sources;
use crate::Result;
use crate::documents::notice::{Location, Notice, Problem};
use crate::documents::options::DocumentOptions;
use crate::message::{Message, Phrase, Setting, message};

/// Pictures, sound, films and fonts. Any other binary file may hold text, as an archive or a PDF does.
#[rustfmt::skip]
const WITHOUT_TEXT: [&str; 28] = [
    "png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "ico", "avif", "heic",
    "mp3", "wav", "flac", "ogg", "opus", "m4a", "mp4", "mov", "mkv", "webm", "avi", "mpg",
    "ttf", "otf", "woff", "woff2", "eot",
];

/// What a job asks of a reading.
#[derive(Clone, Copy, Default)]
pub struct Demands {
    /// Whether text that cannot be read is an error, since the job would otherwise call it clean.
    pub must_check_all: bool,
    /// Whether it is a reference, of which nobody has said that each file is one document.
    pub may_be_many: bool,
    /// Whether the input has lines or records, so that a reference of plain text may have those too.
    pub is_beside_records: bool,
}

/// The records without the text field with which a source has begun.
struct Fieldless {
    file: Location,
    /// The problem of the first.
    problem: Problem,
    lines: Vec<Option<u64>>,
}

/// Judges and counts the documents that a reading skips.
pub struct Skips {
    options: DocumentOptions,
    texts_option: Setting,
    must_check_all: bool,
    has_one_source: bool,
    /// They are reported once it is known whether the source has the field at all.
    fieldless: Option<Fieldless>,
    /// Whether the current source has had a record with the text field.
    has_met_field: bool,
    /// The documents that had no text.
    empty: u64,
    /// The documents and files that could not be read at all.
    unreadable: u64,
}

impl Skips {
    pub fn new(
        sources: &Sources,
        options: &DocumentOptions,
        fields: &Fields,
        demands: Demands,
    ) -> Result<Self> {
        let skips = Self {
            options: options.clone(),
            texts_option: fields.texts_option,
            must_check_all: demands.must_check_all,
            has_one_source: sources.len() == 1,
            fieldless: None,
            has_met_field: false,
            empty: 0,
            unreadable: sources.unreadable,
        };
        if let Some((location, problem)) = &sources.first_unreadable {
            skips.refuse_unchecked(location, problem)?;
        }
        Ok(skips)
    }

    /// Notes that the current source has the text field, and reports the records that have lacked it.
    #[inline]
    pub fn note_usable(&mut self) -> Result<()> {
        self.has_met_field = true;
        let Some(Fieldless { file, problem, lines }) = self.fieldless.take() else { return Ok(()) };
        lines.into_iter().try_for_each(|line| self.report(file.at_line(line), &problem))
    }

    /// Reports or refuses a source in which no record had the text field.
    pub fn end_source(&mut self) -> Result<()> {
        self.has_met_field = false;
        match self.fieldless.take() {
            Some(Fieldless { file, problem, .. }) if self.options.skip_invalid => {
                self.report(file, &problem)
            }
            Some(Fieldless { file, problem: Problem::NoField { name, others }, .. }) => Err(file
                .invalid(message![
                    format!("no record has a field {name:?}, and the first has {others:?}; "),
                    "name the right one with ",
                    self.texts_option,
                ])),
            _ => Ok(()),
        }
    }

    /// Whether something could not be read, and not even an empty document could.
    pub fn has_only_failures(&self) -> bool {
        self.unreadable > 0 && self.empty == 0
    }

    /// Skips a document, unless its problem ends the run. Returns whether it may hold text.
    pub fn skip(&mut self, source: &Source, location: &Location, problem: Problem) -> Result<bool> {
        let is_file = location.line.is_none();
        if let Some(refusal) = self.refusal(source, is_file, &problem) {
            return Err(location.invalid(refusal));
        }
        self.count(source, is_file, &problem);

        if matches!(problem, Problem::NoField { .. }) && !self.has_met_field {
            let first = Fieldless { file: source.location.clone(), problem, lines: Vec::new() };
            self.fieldless.get_or_insert(first).lines.push(location.line);
            return Ok(true);
        }

        let is_media = is_file && WITHOUT_TEXT.contains(&&*source.extension());
        if problem == Problem::Empty || is_media {
            self.note_usable()?;
            self.options.notify(Notice::Skipped(location.clone(), problem));
            return Ok(false);
        }

        self.report(location.clone(), &problem)?;
        Ok(true)
    }

    /// What to say if the problem ends the run, whatever the job demands.
    fn refusal(&self, source: &Source, is_file: bool, problem: &Problem) -> Option<Message> {
        let is_only_input = self.has_one_source && source.is_named();
        match problem {
            Problem::Malformed(_) if !self.options.skip_invalid => Some(message![
                problem.message(),
                "; mend it, or ",
                Phrase::Set(Setting::SkipInvalid)
            ]),
            Problem::TooLarge if is_file && is_only_input => {
                Some(message![problem.message(), "; split it, or ", Phrase::Set(Setting::Lines)])
            }
            Problem::OtherFormat(_) if is_only_input => Some(problem.message()),
            _ => None,
        }
    }

    fn count(&mut self, source: &Source, is_file: bool, problem: &Problem) {
        match problem {
            // A folder's large files are left out by a rule, not for want of a way to read them.
            Problem::TooLarge if is_file && !source.is_named() => {}
            // An empty file, such as the marker beside a folder's shards, shows nothing either way.
            Problem::Empty if source.is_empty() => {}
            Problem::Empty => self.empty += 1,
            _ => self.unreadable += 1,
        }
    }

    /// Tells the user of a skipped document that may hold text.
    fn report(&self, location: Location, problem: &Problem) -> Result<()> {
        self.refuse_unchecked(&location, problem)?;
        self.options.notify(Notice::Skipped(location, problem.clone()));
        Ok(())
    }

    fn refuse_unchecked(&self, location: &Location, problem: &Problem) -> Result<()> {
        if !self.must_check_all || self.options.skip_invalid {
            return Ok(());
        }
        Err(location.invalid(message![
            problem.message(),
            "; what is not checked is not clean, so mend it, or ",
            Phrase::Set(Setting::SkipInvalid),
            " to go on without it",
        ]))
    }
}
