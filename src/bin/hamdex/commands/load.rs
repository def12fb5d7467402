use std::path::{Path, PathBuf};

use anyhow::Result;
use hamdex::formats::{ReadOptions, Reader};
use hamdex::{Fingerprint, IdKind, Index, Options};

use crate::args::{Columns, RecipeArgs};
use crate::target::{Target, id_after};
use crate::typed::{CliId, with_ids, with_width};
use crate::{console, input};

/// Rows passed to the library at a time.
const CHUNK: usize = 4096;

/// Load fingerprints into an index, all or nothing
///
/// Takes CSV, TSV, JSON Lines, NumPy .npy, PDQ and raw files, gzipped or not. An id that is present
/// gets the new fingerprint. Pass --recipe to record how the fingerprints were made, so that the
/// index can be queried by text.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex load photos.hdx hashes.csv\n  \
                        cat dump.txt | hamdex load pages.hdx --notation decimal")]
pub struct Load {
    #[command(flatten)]
    target: Target,
    /// Files of fingerprints; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Skip and report bad rows, rather than fail
    #[arg(long)]
    skip_invalid: bool,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    columns: Columns,
}

impl Load {
    pub fn run(self, options: Options) -> Result<()> {
        let options = self.recipe.given()?.into_iter().fold(options, Options::recipe);
        let info = self.target.inspect(self.columns.ids.map(IdKind::from))?;
        let mut reading =
            self.columns.read_options(self.target.bits(info.as_ref()), self.skip_invalid);
        let mut ids = info.as_ref().map(|info| info.ids).or(reading.ids);

        // A new index takes its width and its kind of id from the first files that show them.
        let paths = input::or_stdin(&self.files);
        let mut opened = Vec::new();
        for path in paths.iter().take(16) {
            if reading.bits.is_some() && ids == Some(IdKind::Text) || info.is_some() {
                break;
            }
            let reader = input::fingerprints(path, &reading)?;
            reading.bits = reading.bits.or(reader.bits());
            ids = reader.ids().filter(|&kind| kind == IdKind::Text).or(ids);
            opened.push(reader);
        }
        with_width!(reading.bits.unwrap_or(64), F => with_ids!(ids.unwrap_or(IdKind::Number), I => {
            self.target.write::<F, I>(info.is_some(), options, |index| self.load(index, &paths, opened, reading))
        }))
    }

    fn load<F: Fingerprint, I: CliId>(
        &self,
        index: &Index<F, I>,
        paths: &[PathBuf],
        opened: Vec<Reader<'static>>,
        mut reading: ReadOptions,
    ) -> Result<()> {
        reading.bits = Some(F::BITS);
        let highest = index.snapshot()?.info().highest_id;
        let mut files =
            Files { paths, opened: opened.into_iter(), reading, current: None, highest, read: 0 };
        let mut chunk = Vec::new().into_iter();
        let entries = std::iter::from_fn(|| {
            if chunk.len() == 0 {
                match files.next_chunk() {
                    Ok(entries) => chunk = entries.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            chunk.next().map(Ok)
        });
        let summary = index.try_bulk_load(entries)?;
        self.target.report(index, summary)
    }
}

/// The files of one load, read one after another.
struct Files<'a> {
    paths: &'a [PathBuf],
    /// The readers of the first few paths.
    opened: std::vec::IntoIter<Reader<'static>>,
    reading: ReadOptions,
    current: Option<(&'a Path, Reader<'static>)>,
    /// The highest id so far, after which rows without one are numbered.
    highest: Option<u64>,
    read: u64,
}

impl Files<'_> {
    /// Empty only at the end.
    fn next_chunk<F: Fingerprint, I: CliId>(&mut self) -> Result<Vec<(I, F)>> {
        loop {
            if let Some((path, reader)) = &mut self.current {
                let first_id = if reader.ids().is_none() { id_after(self.highest)? } else { 0 };
                let mut chunk: Vec<(I, F)> = Vec::with_capacity(CHUNK);
                for entry in reader.entries(first_id).take(CHUNK) {
                    chunk.push(entry?);
                }
                self.highest =
                    chunk.iter().map(|(id, _)| id.number()).fold(self.highest, Option::max);
                self.read += chunk.len() as u64;
                if let Some(size) = input::mapped_size(path, &self.reading) {
                    console::show_progress(
                        "reading bytes",
                        self.read * u64::from(F::BITS / 8),
                        Some(size),
                    );
                }
                if !chunk.is_empty() {
                    return Ok(chunk);
                }
                input::report_skipped(path, reader);
            }
            let Some(path) = self.paths.split_off_first() else {
                self.current = None;
                return Ok(Vec::new());
            };
            let reader =
                self.opened.next().map_or_else(|| input::fingerprints(path, &self.reading), Ok)?;
            if let Some(description) = reader.description() {
                console::note(format_args!("{}: {description}", input::name(path).display()));
            }
            (self.current, self.read) = (Some((path.as_path(), reader)), 0);
        }
    }
}
