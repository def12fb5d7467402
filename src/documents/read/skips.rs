//! What happens to a document without usable text: it is skipped and reported, or the run ends.

use super::fields::Fields;
use super::source::Source;
use super::sources::Sources;
use crate::Result;
use crate::documents::notice::{Notice, Place, Problem};
use crate::documents::options::DocumentOptions;
use crate::records::input::split_name;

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
    file: Place,
    problem: Problem,
    lines: Vec<Option<u64>>,
}

pub struct Skips {
    layout: DocumentOptions,
    texts_option: &'static str,
    must_check_all: bool,
    has_one_source: bool,
    /// They are reported once it is known whether the source has the field at all.
    fieldless: Option<Fieldless>,
    has_met_field: bool,
    /// The documents that had no text, and what could not be read at all.
    pub empty: u64,
    pub unreadable: u64,
}

impl Skips {
    pub fn new(
        sources: &Sources,
        layout: &DocumentOptions,
        fields: &Fields,
        demands: Demands,
    ) -> Result<Self> {
        let skips = Self {
            layout: layout.clone(),
            texts_option: fields.texts_option,
            must_check_all: demands.must_check_all,
            has_one_source: sources.len() == 1,
            fieldless: None,
            has_met_field: false,
            empty: 0,
            unreadable: sources.unreadable,
        };
        if let Some((place, problem)) = &sources.first_unreadable {
            skips.refuse_unchecked(place, problem)?;
        }
        Ok(skips)
    }

    /// The current source has a document with the text field.
    #[inline]
    pub fn note_usable(&mut self) -> Result<()> {
        self.has_met_field = true;
        let Some(Fieldless { file, problem, lines }) = self.fieldless.take() else { return Ok(()) };
        lines.into_iter().try_for_each(|line| self.report(Place { line, ..file.clone() }, &problem))
    }

    pub fn end_source(&mut self) -> Result<()> {
        self.has_met_field = false;
        match self.fieldless.take() {
            Some(Fieldless { file, problem, .. }) if self.layout.skip_invalid => {
                self.report(file, &problem)
            }
            Some(Fieldless { file, problem: Problem::NoField { name, others }, .. }) => {
                let option = self.texts_option;
                Err(file.invalid(format!(
                    "no record has a field {name:?}, and the first has {others:?}; name the right one with {option}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Returns whether it may hold text.
    pub fn skip(&mut self, source: &Source, place: &Place, problem: Problem) -> Result<bool> {
        let is_only_input = self.has_one_source && source.is_named();
        let is_file = place.line.is_none();
        match &problem {
            Problem::Malformed(_) if !self.layout.skip_invalid => {
                let advice = "mend it, or set `DocumentOptions::skip_invalid`";
                return Err(place.invalid(format!("{problem}; {advice}")));
            }
            Problem::TooLarge if is_file && is_only_input => {
                let advice = "split it, or set `DocumentOptions::lines`";
                return Err(place.invalid(format!("{problem}; {advice}")));
            }
            Problem::OtherFormat(_) if is_only_input => {
                return Err(place.invalid(problem.to_string()));
            }
            // A folder's large files are left out by a rule, not for want of a way to read them.
            Problem::TooLarge if is_file && !source.is_named() => {}
            // An empty file, such as the marker beside a folder's shards, shows nothing either way.
            Problem::Empty if source.size() == Some(0) => {}
            Problem::Empty => self.empty += 1,
            _ => self.unreadable += 1,
        }
        let is_media = is_file && WITHOUT_TEXT.contains(&&*split_name(&source.path).1);
        match problem {
            Problem::NoField { .. } if !self.has_met_field => {
                let file = source.place.clone();
                let fieldless = Fieldless { file, problem, lines: Vec::new() };
                self.fieldless.get_or_insert(fieldless).lines.push(place.line);
                Ok(true)
            }
            _ if problem == Problem::Empty || is_media => {
                self.note_usable()?;
                self.layout.notify(Notice::Skipped(place.clone(), problem));
                Ok(false)
            }
            _ => self.report(place.clone(), &problem).map(|()| true),
        }
    }

    fn report(&self, place: Place, problem: &Problem) -> Result<()> {
        self.refuse_unchecked(&place, problem)?;
        self.layout.notify(Notice::Skipped(place, problem.clone()));
        Ok(())
    }

    fn refuse_unchecked(&self, place: &Place, problem: &Problem) -> Result<()> {
        if !self.must_check_all || self.layout.skip_invalid {
            return Ok(());
        }
        Err(place.invalid(format!(
            "{problem}; what is not checked is not clean, so mend it, or set `DocumentOptions::skip_invalid` to go on without it"
        )))
    }
}
