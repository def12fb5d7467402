use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::list::RowFingerprints;
use super::options::ReadOptions;
use super::rows::Rows;
use super::source::Origin;
use crate::fingerprint::typed::width_of;
use crate::item::{Body, BodyBuf};
use crate::records::input::{Input, split_name};
use crate::{AnyId, Error, Fingerprint, Id, IdKind, Loader, Result, Width};

/// How many skipped rows are kept to be shown.
const SKIPPED_EXAMPLES: usize = 5;

/// Streams the fingerprints of one file, plain or compressed.
pub struct Reader<'a> {
    origin: Origin,
    rows: Rows<'a>,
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
        regular: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let rows = Rows::open(&origin, input, regular, options)?;
        let has_extras = !options.attributes.is_empty() || options.data.is_some();
        if has_extras && matches!(rows, Rows::Binary(_)) {
            return Err(
                origin.invalid(None, "it holds fingerprints alone, without attributes or data")
            );
        }
        let is_width_assumed = options.bits.is_none()
            && options.format.is_none()
            && matches!(&rows, Rows::Binary(rows) if rows.shape.is_raw)
            && split_name(origin.path()).1 != "u64";
        let reader = Self {
            origin,
            rows,
            is_width_assumed,
            skip_invalid: options.skip_invalid,
            skipped: 0,
            skipped_examples: Vec::new(),
        };
        options.bits.map_or(Ok(()), |bits| reader.check_width(bits))?;
        Ok(reader)
    }

    /// The width of its fingerprints; `None` if there are none, or they are too small to tell.
    pub fn bits(&self) -> Option<u32> {
        match &self.rows {
            Rows::Binary(rows) => Some(rows.shape.width.bits()),
            _ => self.rows.schema()?.bits,
        }
    }

    /// Whether nothing speaks for that width: it is a raw file only by a name such as `a.bin`.
    pub fn is_width_assumed(&self) -> bool {
        self.is_width_assumed
    }

    /// Whether it is an [export](super::export) of a [multi](crate::Options::multi) index.
    pub fn is_multi(&self) -> bool {
        self.rows.schema().is_some_and(|schema| schema.exported.is_multi)
    }

    /// If it is an [export](super::export), the names of its index's attributes.
    pub fn exported_attributes(&self) -> &[String] {
        self.rows.schema().map_or(&[], |schema| &schema.exported.attributes)
    }

    /// The kind of its ids; `None` if it has none.
    pub fn ids(&self) -> Option<IdKind> {
        self.rows.schema()?.ids
    }

    /// For a text file with rows, how it is being read, in words to show to the user.
    pub fn description(&self) -> Option<&str> {
        self.rows.schema()?.description.as_deref()
    }

    /// What the user should know about how it is being read, because the file may mean otherwise.
    pub fn warning(&self) -> Option<&str> {
        match &self.rows {
            Rows::Binary(rows) => rows.shape.warning,
            _ => self.rows.schema()?.warning,
        }
    }

    /// How many lines so far were taken for a title, a header, or the frame of a table.
    pub fn passed_over(&self) -> u64 {
        if let Rows::Delimited(rows) = &self.rows { rows.records.passed_over } else { 0 }
    }

    /// How many bad rows [`ReadOptions::skip_invalid`] has passed over, and the first few.
    pub fn skipped(&self) -> (u64, &[Error]) {
        (self.skipped, &self.skipped_examples)
    }

    /// The remaining rows, as `(id, fingerprint)`. If the file has no ids they are numbered from
    /// `first_id`. The iterator ends after an error.
    pub fn entries<F: Fingerprint, I: Id>(
        &mut self,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(I, F)>> {
        let width = width_of::<F>();
        self.rows_as(width, I::KIND, first_id, move |id, bytes| {
            Ok((I::from_any_id(id), width.with_words(bytes, |words| Ok(F::from_words(words)))?))
        })
    }

    /// [`entries`](Self::entries) at a width and of a kind of id that are known only at run time.
    pub fn any_entries(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(AnyId, Vec<u8>)>> {
        self.rows_as(width, ids, first_id, |id, bytes| Ok((id, bytes.to_vec())))
    }

    /// Adds the remaining rows to a load. If the file has no ids, they go on after
    /// [its highest](Loader::highest_id).
    pub fn load_into(&mut self, loader: &mut Loader) -> Result<()> {
        let (width, ids) = (loader.header().width, loader.header().ids);
        self.check_width(width.bits())?;
        let names = self.rows.schema().map(|schema| schema.attributes.clone()).unwrap_or_default();
        let has_extras =
            !names.is_empty() || self.rows.schema().is_some_and(|schema| schema.has_data);
        let shape = loader.header().shape.clone();
        // A file without rows lacks nothing.
        let is_empty = self.rows.schema().is_some_and(|schema| schema.description.is_none());
        let order = if is_empty { Vec::new() } else { shape.order_of(&names)? };
        loader.begin_source(self.origin.path(), self.skip_invalid);

        let mut fingerprints = RowFingerprints::new(width.bytes());
        let (mut row, mut attributes) = (BodyBuf::default(), Vec::new());
        while let Some(id) = self.next_row(ids, &mut fingerprints)? {
            if !shape.is_multi {
                self.refuse_list(&fingerprints)?;
            }
            if has_extras && let Err(cause) = self.rows.extras(&mut row) {
                self.reject(cause)?;
                continue;
            }
            attributes.clear();
            attributes.extend(order.iter().map(|&column| row.attributes[column]));
            let next_id = || loader.highest_id().map_or(Some(0), |highest| highest.checked_add(1));
            let id = id.map_or_else(|| self.number_row(next_id(), ids), Ok)?;
            let line = Some(self.rows.line().unwrap_or(0));
            let mut push = |words: &[u64]| {
                let body = Body { words, attributes: &attributes, data: &row.data };
                loader.push_body((&id).into(), body, line)
            };
            match fingerprints.bytes() {
                only if only.len() == width.bytes() => width.with_words(only, push)?,
                several => push(&width.words_of_all(several)?)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn refuse_list(&self, fingerprints: &RowFingerprints) -> Result<()> {
        if fingerprints.bytes().len() == fingerprints.size {
            return Ok(());
        }
        let count = fingerprints.count();
        let cause = format!(
            "a row has {count} fingerprints, which only a load into an index made with `Options::multi` takes"
        );
        Err(self.origin.invalid(self.rows.line(), cause))
    }

    #[inline]
    fn rows_as<T>(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
        entry: impl Fn(AnyId, &[u8]) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let (mut next_id, mut fingerprint) = (Some(first_id), RowFingerprints::new(width.bytes()));
        let (mut wrong_width, mut has_failed) = (self.check_width(width.bits()).err(), false);
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let row = wrong_width.take().map_or_else(|| self.next_row(ids, &mut fingerprint), Err);
            let outcome = row.transpose()?.and_then(|id| {
                let id = id.map_or_else(|| self.number_row(next_id, ids), Ok)?;
                next_id = next_id.and_then(|number| number.checked_add(1));
                self.refuse_list(&fingerprint)?;
                entry(id, fingerprint.bytes())
            });
            has_failed = outcome.is_err();
            Some(outcome)
        })
    }

    #[inline]
    fn number_row(&self, number: Option<u64>, ids: IdKind) -> Result<AnyId> {
        let cause = "the highest id there is has been used, so its rows need ids of their own";
        let number = number.ok_or_else(|| self.origin.invalid(None, cause))?;
        Ok(if ids == IdKind::Number {
            AnyId::Number(number)
        } else {
            AnyId::Text(number.to_string())
        })
    }

    fn check_width(&self, wanted: u32) -> Result<()> {
        match self.bits() {
            Some(bits) if bits != wanted => Err(self
                .origin
                .invalid(None, format!("its fingerprints have {bits} bits, not {wanted}"))),
            _ => Ok(()),
        }
    }

    /// Fills `fingerprint`, and returns the row's id if it has one.
    #[inline]
    fn next_row(
        &mut self,
        ids: IdKind,
        fingerprint: &mut RowFingerprints,
    ) -> Result<Option<Option<AnyId>>> {
        loop {
            let row = match &mut self.rows {
                Rows::Binary(rows) => {
                    return Ok(rows.next(&self.origin, fingerprint.first())?.then_some(None));
                }
                Rows::Delimited(rows) => rows.next(ids, fingerprint),
                Rows::Json(rows) => rows.next(ids, fingerprint),
                #[cfg(feature = "parquet")]
                Rows::Parquet(rows) => Ok(rows.next(ids, fingerprint)?),
            };
            match row {
                Ok(None) => return Ok(None),
                Ok(Some(Ok(row))) => return Ok(Some(row)),
                Ok(Some(Err(cause))) => self.reject(cause)?,
                Err(cause) => return Err(self.origin.failed(self.rows.line(), cause)),
            }
        }
    }

    #[cold]
    fn reject(&mut self, cause: String) -> Result<()> {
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
