use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hamdex::formats::{ReadOptions, Reader};
use hamdex::{AnyIndex, IdKind, Info, Loader, Options, Width};

use crate::cli::args::{Columns, RecipeArgs};
use crate::cli::target::{Target, with_recipe};
use crate::cli::{console, input};

/// The files that decide a new index's width and kind of id.
const SAMPLE_FILES: usize = 16;

/// Load fingerprints into an index, all or nothing
///
/// Takes CSV, TSV, JSON Lines, Parquet, NumPy .npy, PDQ and raw files, plain, gzip or zstd, and
/// other indexes.
/// An id that is present gets the new fingerprint. Pass --recipe to record how the fingerprints
/// were made, so that the index can be queried by text.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex load photos.hdx hashes.csv\n  \
                        cat dump.txt | hamdex load pages.hdx --notation decimal\n  \
                        hamdex load all.hdx monday.hdx tuesday.hdx\n  \
                        hamdex load videos.hdx frames.csv --multi --attribute owner --data title")]
pub struct Load {
    #[command(flatten)]
    target: Target,
    /// Files of fingerprints, or indexes; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For a new index: let an id have several fingerprints; rows with one id are one item
    #[arg(long)]
    multi: bool,
    /// Keep this column of integers as an attribute, for --where; may be repeated [default: the index's]
    #[arg(long, value_name = "COLUMN")]
    attribute: Vec<String>,
    /// Keep this column's bytes with the item; one named data_base64 is decoded
    #[arg(long, value_name = "COLUMN")]
    data: Option<String>,
    /// Skip and report bad rows, rather than fail
    #[arg(long)]
    skip_invalid: bool,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    columns: Columns,
}

fn is_index(path: &Path) -> bool {
    !input::is_stdin(path) && Info::is_index(path)
}

impl Load {
    /// Whether the index is multi, and its attributes. A new one takes after `others`, the indexes to load.
    fn shape(&self, own: Option<&Info>, others: &[Info]) -> Result<(bool, Vec<String>)> {
        let Some(own) = own else {
            let model = others.first().filter(|_| self.attribute.is_empty());
            let attributes = model.map_or(&self.attribute, |model| &model.attributes);
            return Ok((self.multi || others.iter().any(|other| other.multi), attributes.clone()));
        };
        let (path, advice) =
            (self.target.path.display(), "leave the flag out, or make a new index");
        ensure!(own.multi || !self.multi, "{path} was made without --multi; {advice}");
        if let Some(name) = self.attribute.iter().find(|name| !own.attributes.contains(name)) {
            bail!("{path} has no attribute {name:?}; {advice}");
        }
        Ok((own.multi, own.attributes.clone()))
    }

    pub fn run(self, options: Options, memory: usize) -> Result<()> {
        let (recipe, mut model_tables) = (self.recipe.given()?, None);
        let paths = input::or_stdin(&self.files);
        let own = self.target.inspect(self.columns.ids.map(IdKind::from))?;
        let mut width = self.target.width(own.as_ref())?;
        let mut ids = own.as_ref().map(|info| info.ids).or(self.columns.ids.map(IdKind::from));

        // A new index takes after the first index that is loaded, or else the first files that
        // show a width and a kind of id.
        let mut opened = Vec::new();
        let others = paths.iter().filter(|path| own.is_none() && is_index(path)).map(Info::read);
        let others = others.collect::<hamdex::Result<Vec<_>>>()?;
        let (multi, attributes) = self.shape(own.as_ref(), &others)?;
        let read_options = |width| {
            let mut options = self.columns.read_options(width, self.skip_invalid);
            (options.multi, options.attributes, options.data) =
                (multi, attributes.clone(), self.data.clone());
            options
        };
        if let Some(model) = others.first() {
            if width.is_none_or(|width| width.bits() == model.bits) {
                model_tables = Some(model.tables);
            }
            (width, ids) = (width.or(Some(Width::new(model.bits)?)), ids.or(Some(model.ids)));
        } else if own.is_none() {
            for path in paths.iter().take(SAMPLE_FILES) {
                if width.is_some() && ids == Some(IdKind::Text) {
                    break;
                }
                let reader = input::fingerprints(path, &read_options(width))?;
                width = width.or(reader.bits().map(Width::new).transpose()?);
                ids = reader.ids().filter(|&kind| kind == IdKind::Text).or(ids);
                opened.push(reader);
            }
        }
        let width = width.unwrap_or(recipe.unwrap_or_default().default_width());
        let options =
            recipe.into_iter().fold(options, |all, recipe| with_recipe(all, recipe, width));
        let options = model_tables
            .into_iter()
            .fold(options, Options::tables)
            .multi(multi)
            .attributes(&attributes);
        let (reading, mut opened) = (read_options(Some(width)), opened.into_iter());
        self.target.load(width, ids.unwrap_or(IdKind::Number), options, |loader| {
            paths.iter().try_for_each(|path| match opened.next() {
                None if is_index(path) => load_index(loader, path, memory),
                reader => load_file(loader, path, reader, &reading),
            })
        })
    }
}

fn load_index(loader: &mut Loader, path: &Path, memory: usize) -> Result<()> {
    // The load itself needs most of the budget, and reading in order needs no map.
    let other = AnyIndex::open_read_only(path, &Options::new().memory(memory / 4).map(false))?
        .snapshot()?;
    console::set_unmetered(loader.pushed(), Some(other.len()));
    Ok(loader.push_index(&other)?)
}

fn load_file(
    loader: &mut Loader,
    path: &Path,
    opened: Option<Reader>,
    reading: &ReadOptions,
) -> Result<()> {
    let mut reader = opened.map_or_else(|| input::fingerprints(path, reading), Ok)?;
    if let Some(description) = reader.description() {
        console::note(format_args!("{}: {description}", input::name(path).display()));
    }
    let raw = input::raw_size(path, reading).zip(reading.bits);
    console::set_unmetered(loader.pushed(), raw.map(|(size, bits)| size / u64::from(bits / 8)));
    reader.load_into(loader)?;
    input::report_reading(path, &reader);
    Ok(())
}
