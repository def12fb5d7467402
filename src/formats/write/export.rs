//! Writing an index's items so that a load gives them back.

use std::io::{self, Write};
use std::path::Path;

use super::writer::RowWriter;
use crate::formats::declaration::{Declaration, Spelling};
use crate::formats::format::Format;
use crate::formats::notation::Notation;
use crate::formats::read::{MAX_SAMPLE_BYTES, MAX_SAMPLE_LINES, ReadOptions, Reader};
use crate::index::any::AnySnapshot;
use crate::message::{Phrase, Setting, message};
use crate::support::progress::{Meter, Stage};
use crate::{AnyId, Error, Filter, IdKind, Info, Item, Result};

/// Items between reports of progress.
const ITEMS_PER_REPORT: usize = 1 << 12;

/// How to [`export`].
pub struct ExportOptions {
    pub format: Format,
    /// How text has the fingerprints.
    pub notation: Notation,
    /// Leave out the attributes and the data, and the ids too if the format has no place for them.
    pub fingerprints_only: bool,
}

/// Writes the items that pass `filter`, in the order of their ids, so that [`Reader::load_into`] gives
/// the same ones. A format that would lose any of that is refused. If `out` fails, the result is an
/// [`Error::Io`] with its `name`.
pub fn export(
    view: &AnySnapshot,
    filter: &Filter,
    name: impl AsRef<Path>,
    mut out: impl Write,
    options: &ExportOptions,
) -> Result<()> {
    let meter = Meter::new(view.reader.observer.as_deref(), Stage::Writing, Some(view.len()));
    let export = Export { view, filter, info: view.info(), options, meter };
    export.refuse_loss()?;
    let declaration = export.declaration()?;
    let rows = export.row_count()?;

    let failed = |cause| Error::Io { path: name.as_ref().into(), cause };
    let mut writer = export.writer(&mut out, declaration, rows).map_err(failed)?;
    let mut done = 0usize;
    let mut advance = |written: io::Result<()>| {
        written.map_err(failed)?;
        done += 1;
        if done.is_multiple_of(ITEMS_PER_REPORT) {
            export.meter.advance(ITEMS_PER_REPORT)
        } else {
            Ok(())
        }
    };
    let has_extras = !export.info.attributes.is_empty() || export.info.has_data;
    if filter.is_empty() && !has_extras {
        for entry in view.iter() {
            let (id, fingerprint) = entry?;
            advance(writer.write(&id, &fingerprint))?;
        }
    } else {
        for item in export.items() {
            let (id, item) = item?;
            advance(writer.write_item(&id, &item))?;
        }
    }
    out.flush().map_err(failed)
}

/// One export, and the questions to settle before its first byte is written.
struct Export<'a> {
    view: &'a AnySnapshot,
    filter: &'a Filter<'a>,
    info: Info,
    options: &'a ExportOptions,
    meter: Meter<'a>,
}

impl Export<'_> {
    fn items(&self) -> impl Iterator<Item = Result<(AnyId, Item)>> {
        let items = self.view.query().matching(self.filter).items();
        (0..).zip(items).map(|(count, item)| self.meter.pulse_at(count).and(item))
    }

    fn writer<W: Write>(
        &self,
        out: W,
        declaration: Declaration,
        rows: u64,
    ) -> io::Result<RowWriter<W>> {
        let ExportOptions { format, notation, .. } = *self.options;
        RowWriter::declaring(declaration, out, self.view.width(), format, notation, rows)
    }

    /// How many rows there will be. It is exact only for the formats that have to know.
    fn row_count(&self) -> Result<u64> {
        if self.filter.is_empty() || !matches!(self.options.format, Format::Npy | Format::Parquet) {
            return Ok(self.info.fingerprints);
        }
        let mut rows = 0;
        for item in self.items() {
            let (_, item) = item?;
            rows += item.fingerprints.len() as u64;
        }
        Ok(rows)
    }

    /// Fails if the format has no place for something that the items hold.
    fn refuse_loss(&self) -> Result<()> {
        // This also refuses an unknown attribute in the filter before any output.
        self.items().next().transpose()?;
        let is_bare =
            matches!(self.options.format, Format::Npy | Format::Raw | Format::RawBigEndian);
        if !is_bare || self.options.fingerprints_only {
            return Ok(());
        }
        let Some(lost) = self.loss_without_columns()? else { return Ok(()) };
        Err(Error::invalid(message![
            format!("this format holds fingerprints alone, so {lost} would be lost; "),
            "choose TSV, JSON Lines or Parquet, or ",
            Phrase::Set(Setting::FingerprintsOnly),
        ]))
    }

    /// Names what a format of bare fingerprints would lose, if anything.
    fn loss_without_columns(&self) -> Result<Option<&'static str>> {
        let Info { ids, entries, fingerprints, highest_id, has_data, .. } = self.info;
        let counts_from_zero = ids == IdKind::Number && highest_id == entries.checked_sub(1);
        if !self.info.attributes.is_empty() {
            return Ok(Some("the attributes"));
        }
        let has_only_fingerprints = counts_from_zero && fingerprints == entries && !has_data;
        if has_only_fingerprints && self.filter.is_empty() {
            return Ok(None);
        }

        for (row, item) in (0..).zip(self.items()) {
            let (id, item) = item?;
            if id != AnyId::Number(row) || item.fingerprints.len() > 1 {
                return Ok(Some("the ids, which do not just count the rows from 0,"));
            } else if !item.data.is_empty() {
                return Ok(Some("the data"));
            }
        }
        Ok(None)
    }

    /// It spells out the width, the notation and the kind of id only where a reader would not find them.
    fn declaration(&self) -> Result<Declaration> {
        let mut declaration = Declaration::of_index(&self.info);
        if self.options.fingerprints_only {
            declaration.drop_extras();
        }
        let is_text = matches!(self.options.format, Format::Delimited | Format::JsonLines);
        if is_text && !self.reads_back(&declaration)? {
            declaration.spelling = Some(Spelling {
                width: self.view.width(),
                notation: self.options.notation,
                has_text_ids: self.info.ids == IdKind::Text,
            });
        }
        Ok(declaration)
    }

    /// Tries a reader on the rows by which it would judge the whole file.
    fn reads_back(&self, declaration: &Declaration) -> Result<bool> {
        let trial = self.write_trial(declaration)?;
        if trial.rows.is_empty() {
            return Ok(true);
        }
        // Another notation is for another program. It is enough if a load of that asks for a flag.
        let may_be_refused = self.options.notation != Notation::Hex;
        for name in ["-", "a.tsv"] {
            for known_bits in [None, Some(self.info.bits)] {
                if !self.is_read_alike(&trial, name, known_bits).unwrap_or(may_be_refused) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn write_trial(&self, declaration: &Declaration) -> Result<Trial> {
        let failed = |cause| Error::io(Path::new("(sample)"), cause);
        let mut bytes = Vec::new();
        let mut rows = Vec::new();
        let mut writer = self.writer(&mut bytes, declaration.clone(), 0).map_err(failed)?;
        for item in self.items() {
            let (id, mut item) = item?;
            item.fingerprints.truncate(MAX_SAMPLE_LINES - rows.len());
            writer.write_item(&id, &item).map_err(failed)?;
            rows.extend(item.fingerprints.into_iter().map(|fingerprint| (id.clone(), fingerprint)));
            if rows.len() == MAX_SAMPLE_LINES || writer.output().len() >= MAX_SAMPLE_BYTES {
                break;
            }
        }
        Ok(Trial { bytes, rows })
    }

    /// Whether a reader gives the trial's rows back from a file of that name.
    fn is_read_alike(&self, trial: &Trial, name: &str, known_bits: Option<u32>) -> Result<bool> {
        let Info { bits, ids, .. } = self.info;
        let options = ReadOptions { bits: known_bits, ..ReadOptions::default() };
        let mut reader = Reader::new(name, &trial.bytes[..], &options)?;
        if reader.bits().unwrap_or(64) != bits || reader.ids() != Some(ids) {
            return Ok(false);
        }
        let rows: Vec<_> = reader.any_entries(self.view.width(), ids, 0).collect::<Result<_>>()?;
        Ok(rows == trial.rows)
    }
}

/// The start of an export, written to memory.
struct Trial {
    bytes: Vec<u8>,
    /// The id and the fingerprint of each row in it.
    rows: Vec<(AnyId, Vec<u8>)>,
}
