//! The public reader, which streams the rows of any format as entries or into a load.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::num::NonZeroU64;
use std::path::Path;

use super::list::RowFingerprints;
use super::options::ReadOptions;
use super::rows::InputRows;
use super::schema::{GoodRow, Schema};
use super::source::Origin;
use crate::fingerprint::typed::width_of;
use crate::index::Load;
use crate::message::{Message, Setting, message};
use crate::patch::{Patch, PatchBuf};
use crate::records::input::{Input, split_name};
use crate::{AnyId, Bits, Error, Id, IdKind, Loader, Result, Width};

/// How many skipped rows are kept to be shown.
const SKIPPED_EXAMPLES: usize = 5;

/// Streams the fingerprints of one file, plain or compressed.
pub struct Reader<'a> {
    origin: Origin,
    rows: InputRows<'a>,
    is_width_assumed: bool,
    skip_invalid: bool,
    skipped: u64,
    skipped_examples: Vec<Error>,
}

impl<'a> Reader<'a> {
    /// Opens a file. It is an error if a raw one shrinks while it is read.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let is_regular =
            file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        let handle = file.try_clone().ok().filter(|_| is_regular);
        Self::start(Origin(path.to_owned()), Box::new(file), handle, options)
    }

    /// Reads a stream. `name` stands in errors, and its extension may imply the format.
    pub fn new(
        name: impl AsRef<Path>,
        input: impl Read + Send + 'a,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::start(Origin(name.as_ref().to_owned()), Box::new(input), None, options)
    }

    fn start(
        origin: Origin,
        input: Input<'a>,
        file: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let rows = InputRows::open(&origin, input, file, options)?;
        let has_extras =
            options.attributes.len() > options.optional_attributes.len() || options.data.is_some();
        if has_extras && matches!(rows, InputRows::Binary(_)) {
            let cause = "it holds fingerprints alone, without attributes or data";
            return Err(origin.invalid(None, cause));
        }

        let (_, extension) = split_name(origin.path());
        let is_width_assumed = options.bits.is_none()
            && options.format.is_none()
            && matches!(&rows, InputRows::Binary(rows) if rows.layout.is_raw)
            && extension != "u64";
        let reader = Self {
            origin,
            rows,
            is_width_assumed,
            skip_invalid: options.skip_invalid,
            skipped: 0,
            skipped_examples: Vec::new(),
        };
        if let Some(bits) = options.bits {
            reader.check_width(bits)?;
        }
        Ok(reader)
    }

    /// The width of its fingerprints; `None` if there are none, or they are too small to tell.
    pub fn bits(&self) -> Option<u32> {
        match &self.rows {
            InputRows::Binary(rows) => Some(rows.layout.width.bits()),
            _ => self.rows.schema()?.bits,
        }
    }

    /// Whether nothing speaks for that width: it is a raw file only by a name such as `a.bin`.
    pub(crate) fn is_width_assumed(&self) -> bool {
        self.is_width_assumed
    }

    /// Whether it is an export of a [multi](crate::Options::multi) index.
    pub(crate) fn is_multi(&self) -> bool {
        self.rows.schema().is_some_and(|schema| schema.exported.is_multi)
    }

    /// If it is an export, the names of its index's attributes.
    pub(crate) fn exported_attributes(&self) -> &[String] {
        self.rows.schema().map_or(&[], |schema| &schema.exported.attributes)
    }

    /// The attributes that are read with each row; `None` if it is a table without rows.
    pub(crate) fn attributes(&self) -> Option<&[String]> {
        match self.rows.schema() {
            Some(schema) => schema.has_rows().then_some(&schema.attributes),
            None => Some(&[]),
        }
    }

    /// The kind of its ids; `None` if it has none.
    pub fn ids(&self) -> Option<IdKind> {
        self.rows.schema()?.ids
    }

    /// For a text file with rows, how it is being read, in words to show to the user.
    pub(crate) fn description(&self) -> Option<&Message> {
        self.rows.schema()?.description.as_ref()
    }

    /// What the user should know about how it is being read, because the file may mean otherwise.
    pub fn warning(&self) -> Option<&Message> {
        match &self.rows {
            InputRows::Binary(rows) => rows.layout.warning.as_ref(),
            _ => self.rows.schema()?.warning.as_ref(),
        }
    }

    /// How many lines so far were taken for a title, a header, or the frame of a table.
    pub(crate) fn passed_over(&self) -> u64 {
        if let InputRows::Delimited(rows) = &self.rows { rows.records.passed_over } else { 0 }
    }

    /// How many bad rows [`ReadOptions::skip_invalid`] has passed over, and the first few.
    pub fn skipped(&self) -> (u64, &[Error]) {
        (self.skipped, &self.skipped_examples)
    }

    /// The remaining rows, as `(id, fingerprint)`. If the file has no ids they are numbered from
    /// `first_id`. Where the types leave the width or the kind of id open, they are the file's, or else
    /// 64 bits and numbers. The iterator ends after an error.
    pub fn entries<F: Bits, I: Id>(
        &mut self,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(I, F)>> {
        let of_file = self.bits().and_then(|bits| Width::checked(bits.into()));
        let width = F::WIDTH.or(of_file).unwrap_or(width_of::<u64>());
        let ids = I::KIND.or(self.ids()).unwrap_or(IdKind::Number);
        self.rows_as(width, ids, first_id, move |id, bytes| {
            Ok((I::from_any_id(id), width.with_words(bytes, |words| Ok(F::unpack(words, width)))?))
        })
    }

    /// [`entries`](Self::entries) of a file that must have this width and kind of id.
    pub(crate) fn any_entries(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(AnyId, Vec<u8>)>> {
        self.rows_as(width, ids, first_id, |id, bytes| Ok((id, bytes.to_vec())))
    }

    /// Adds the remaining rows to a load. If the file has no ids, the load
    /// [numbers them](Loader::number_rows).
    pub fn load_into<F: Bits, I: Id>(&mut self, loader: &mut Loader<F, I>) -> Result<()> {
        self.push_rows(&mut loader.load)
    }

    fn push_rows(&mut self, loader: &mut Load) -> Result<()> {
        let width = loader.header().width;
        let ids = loader.header().ids;
        let shape = loader.header().shape.clone();
        self.check_width(width.bits())?;
        let has_extras = self.rows.schema().is_some_and(Schema::has_extras);
        let columns = self.attribute_columns(loader)?;
        loader.begin_source(self.origin.path(), self.skip_invalid);

        let mut fingerprints = RowFingerprints::new(width.bytes());
        let mut extras = PatchBuf::default();
        let mut attributes = vec![None; shape.attributes.len()];
        while let Some(row) = self.next_row(ids, &mut fingerprints)? {
            if !shape.is_multi {
                self.refuse_list(&fingerprints)?;
            }
            if has_extras && let Err(cause) = self.rows.extras(&mut extras) {
                self.reject(cause.into())?;
                continue;
            }
            for (&column, &value) in columns.iter().zip(&extras.attributes) {
                attributes[column] = value;
            }

            let id = match row.id {
                Some(id) => id,
                None => self.number_row(loader.number_rows(NonZeroU64::MIN).ok(), ids)?,
            };
            let line = Some(self.rows.line().unwrap_or(0));
            let mut push = |words: &[u64]| {
                let patch = Patch { words, attributes: &attributes, data: extras.get().data };
                loader.push((&id).into(), patch, line)
            };
            match fingerprints.bytes() {
                only if only.len() == width.bytes() => width.with_words(only, push)?,
                several => push(&width.words_of_all(several)?)?,
            }
        }
        Ok(())
    }

    /// The index's column for each attribute that is read.
    fn attribute_columns(&self, loader: &Load) -> Result<Vec<usize>> {
        let Some(names) = self.attributes() else { return Ok(Vec::new()) };
        let columns = loader.header().shape.columns(names)?;
        // Rows without ids are all new, so that need not wait for the commit.
        match loader.attribute_missing_from(&columns).filter(|_| self.ids().is_none()) {
            Some(name) => {
                let cause = format!("the attribute {name:?} is missing, which each new id needs");
                Err(self.origin.invalid(None, cause))
            }
            None => Ok(columns),
        }
    }

    /// Fails if the row has several fingerprints.
    #[inline]
    fn refuse_list(&self, fingerprints: &RowFingerprints) -> Result<()> {
        if fingerprints.bytes().len() == fingerprints.size {
            return Ok(());
        }
        Err(self.list_refusal(fingerprints.count()))
    }

    #[cold]
    fn list_refusal(&self, count: usize) -> Error {
        let cause = message![
            format!("a row has {count} fingerprints, which only a load into an index made with "),
            Setting::Multi,
            " takes",
        ];
        self.origin.invalid(self.rows.line(), cause)
    }

    /// The remaining rows, each as `make_entry` makes it from the id and the fingerprint's bytes.
    #[inline]
    fn rows_as<T>(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
        make_entry: impl Fn(AnyId, &[u8]) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let mut wrong_width = self.check_width(width.bits()).err();
        let mut fingerprints = RowFingerprints::new(width.bytes());
        let mut next_id = Some(first_id);
        let mut has_failed = false;
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let row = match wrong_width.take() {
                Some(error) => Err(error),
                None => self.next_row(ids, &mut fingerprints).transpose()?,
            };
            let entry = row.and_then(|row| {
                let id = match row.id {
                    Some(id) => id,
                    None => self.number_row(next_id, ids)?,
                };
                next_id = next_id.and_then(|number| number.checked_add(1));
                self.refuse_list(&fingerprints)?;
                make_entry(id, fingerprints.bytes())
            });
            has_failed = entry.is_err();
            Some(entry)
        })
    }

    /// The id for a row that has none. `number` is `None` if the numbers have run out.
    #[inline]
    fn number_row(&self, number: Option<u64>, ids: IdKind) -> Result<AnyId> {
        let cause = "the highest id there is has been used, so its rows need ids of their own";
        let number = number.ok_or_else(|| self.origin.invalid(None, cause))?;
        Ok(match ids {
            IdKind::Number => AnyId::Number(number),
            IdKind::Text => AnyId::Text(number.to_string()),
        })
    }

    fn check_width(&self, wanted: u32) -> Result<()> {
        match self.bits() {
            Some(bits) if bits != wanted => Err(self.origin.wrong_width(bits, wanted)),
            _ => Ok(()),
        }
    }

    /// Reads on to the next good row, and fills `fingerprints` from it.
    #[inline]
    fn next_row(
        &mut self,
        ids: IdKind,
        fingerprints: &mut RowFingerprints,
    ) -> Result<Option<GoodRow>> {
        loop {
            let read = match &mut self.rows {
                InputRows::Binary(rows) => {
                    let has_row = rows.next(&self.origin, fingerprints.first())?;
                    return Ok(has_row.then_some(GoodRow { id: None }));
                }
                InputRows::Delimited(rows) => rows.next(ids, fingerprints),
                InputRows::Json(rows) => rows.next(ids, fingerprints),
                #[cfg(feature = "parquet")]
                InputRows::Parquet(rows) => Ok(rows.next(ids, fingerprints)?),
            };
            match read {
                Ok(None) => return Ok(None),
                Ok(Some(Ok(row))) => return Ok(Some(row)),
                Ok(Some(Err(cause))) => self.reject(cause)?,
                Err(cause) => return Err(self.origin.failed(self.rows.line(), cause)),
            }
        }
    }

    /// Fails at a bad row, or counts it if bad rows are skipped.
    #[cold]
    fn reject(&mut self, cause: Message) -> Result<()> {
        let error = self.origin.invalid(self.rows.line(), cause);
        if !self.skip_invalid {
            return Err(error);
        }
        self.skipped += 1;
        if self.skipped_examples.len() < SKIPPED_EXAMPLES {
            self.skipped_examples.push(error);
        }
        Ok(())
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("path", &self.origin.path()).finish_non_exhaustive()
    }
}
