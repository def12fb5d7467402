//! `hamdex load`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::cli::args::{Columns, RecipeArgs};
use crate::cli::flags::with_flags;
use crate::cli::target::TargetIndex;
use crate::cli::{console, input};
use crate::formats::{ReadOptions, Reader};
use crate::index::any::AnyLoader;
use crate::{AnyIndex, IdKind, Info, Options, Width};

/// The files that decide a new index's width and kind of id.
const SAMPLE_FILES: usize = 16;

/// Load fingerprints into an index, all or nothing
///
/// Takes CSV, TSV, JSON Lines, Parquet, NumPy .npy, PDQ and raw files, plain, gzip or zstd, and
/// other indexes. An export needs no flags to come back whole.
/// An id that is present gets the new fingerprint. Pass --recipe to record how the fingerprints
/// were made, so that the index can be queried by text.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex load photos.hdx hashes.csv\n  \
                        cat dump.txt | hamdex load pages.hdx --notation decimal\n  \
                        hamdex load all.hdx monday.hdx tuesday.hdx\n  \
                        hamdex load videos.hdx frames.csv --multi --attribute owner --data title")]
pub struct Load {
    #[command(flatten)]
    target: TargetIndex,
    /// Files of fingerprints, or indexes; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For a new index: let an id have several fingerprints; rows with one id are one item
    #[arg(long)]
    multi: bool,
    /// Where an id comes with different fingerprints, keep the last, rather than fail
    #[arg(long, conflicts_with = "multi")]
    last_wins: bool,
    /// Keep this column of whole numbers, booleans or times as an attribute, for --where; may be repeated [default: the index's, or an export's]
    #[arg(long, value_name = "COLUMN")]
    attribute: Vec<String>,
    /// Keep this column's bytes with the item; one named data_base64 is decoded [default: that one, or an export's]
    #[arg(long, value_name = "COLUMN")]
    data: Option<String>,
    /// Leave out the attributes and data of an export, unless a flag or the index asks for them
    #[arg(long)]
    fingerprints_only: bool,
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

/// What the index is like, as far as that is known yet.
struct Model {
    width: Option<Width>,
    ids: Option<IdKind>,
    tables: Option<u32>,
    is_multi: bool,
    attributes: Vec<String>,
}

impl Load {
    pub fn run(self, options: Options, memory: usize) -> Result<()> {
        let recipe = self.recipe.given()?;
        let paths = input::or_stdin(&self.files);
        let mut opened = Vec::new();
        let model = match self.target.inspect(self.columns.ids.map(IdKind::from))? {
            Some(info) => self.model_of_existing(info)?,
            None if paths.iter().any(|path| is_index(path)) => self.model_of_indexes(&paths)?,
            None => self.model_of_files(&paths, &mut opened)?,
        };
        let width = model.width.unwrap_or(recipe.unwrap_or_default().default_width());
        let mut options = options.multi(model.is_multi).attributes(&model.attributes);
        if let Some(recipe) = recipe {
            options = recipe.options(options, width);
        }
        if let Some(tables) = model.tables {
            options = options.tables(tables);
        }
        let ids = model.ids.unwrap_or(IdKind::Number);
        let reading = self.read_options(&Model { width: Some(width), ..model });
        let mut opened = opened.into_iter();
        self.target.load(width, ids, options, |loader| {
            if !self.last_wins {
                loader.refuse_conflicts();
            }
            paths.iter().try_for_each(|path| match opened.next() {
                Some(reader) => self.load_file(loader, path, reader, &reading),
                None if is_index(path) => load_index(loader, path, memory),
                None => {
                    self.load_file(loader, path, input::fingerprints(path, &reading)?, &reading)
                }
            })
        })
    }

    fn model_of_flags(&self) -> Model {
        Model {
            width: self.target.bits,
            ids: self.columns.ids.map(IdKind::from),
            tables: None,
            is_multi: self.multi,
            attributes: self.attribute.clone(),
        }
    }

    fn model_of_existing(&self, info: Info) -> Result<Model> {
        let path = self.target.path.display();
        let advice = "leave the flag out, or make a new index";
        ensure!(info.multi || !self.multi, "{path} was made without --multi; {advice}");
        if let Some(name) = self.attribute.iter().find(|name| !info.attributes.contains(name)) {
            bail!("{path} has no attribute {name:?}; {advice}");
        }
        Ok(Model {
            width: Some(Width::new(info.bits)?),
            ids: Some(info.ids),
            tables: None,
            is_multi: info.multi,
            attributes: info.attributes,
        })
    }

    /// A new index takes after the first index that is loaded.
    fn model_of_indexes(&self, paths: &[PathBuf]) -> Result<Model> {
        let mut model = self.model_of_flags();
        for (number, path) in paths.iter().filter(|path| is_index(path)).enumerate() {
            let info = Info::read(path)?;
            model.is_multi |= info.multi;
            if number == 0 {
                let width = *model.width.get_or_insert(Width::new(info.bits)?);
                model.tables = (width.bits() == info.bits).then_some(info.tables);
                model.ids.get_or_insert(info.ids);
                if model.attributes.is_empty() {
                    model.attributes = info.attributes;
                }
            }
        }
        Ok(model)
    }

    /// Or else after the first files, which stay `opened` since a pipe cannot be read twice.
    fn model_of_files(
        &self,
        paths: &[PathBuf],
        opened: &mut Vec<Reader<'static>>,
    ) -> Result<Model> {
        let mut model = self.model_of_flags();
        for path in paths.iter().take(SAMPLE_FILES) {
            let reader = input::fingerprints(path, &self.read_options(&model))?;
            ensure!(
                !reader.is_width_assumed(),
                "{}: its name does not say how wide its fingerprints are; pass --bits, such as --bits 64",
                path.display()
            );
            model.width = model.width.or(reader.bits().map(Width::new).transpose()?);
            model.ids = reader.ids().filter(|&kind| kind == IdKind::Text).or(model.ids);
            model.is_multi |= reader.is_multi() && !self.last_wins;
            if model.attributes.is_empty() && !self.fingerprints_only {
                model.attributes = reader.exported_attributes().to_vec();
            }
            opened.push(reader);
            if model.width.is_some() && model.ids == Some(IdKind::Text) {
                break;
            }
        }
        Ok(model)
    }

    fn read_options(&self, model: &Model) -> ReadOptions {
        ReadOptions {
            multi: model.is_multi,
            attributes: model.attributes.clone(),
            data: self.data.clone(),
            fingerprints_only: self.fingerprints_only,
            ..self.columns.read_options(model.width, self.skip_invalid)
        }
    }

    fn load_file(
        &self,
        loader: &mut AnyLoader,
        path: &Path,
        mut reader: Reader,
        reading: &ReadOptions,
    ) -> Result<()> {
        let name = input::name(path).display();
        let has_chosen = self.fingerprints_only || !self.attribute.is_empty();
        let is_dropped = |attribute: &&String| !reading.attributes.contains(attribute);
        if let Some(attribute) =
            reader.exported_attributes().iter().find(is_dropped).filter(|_| !has_chosen)
        {
            bail!(
                "{name} has the attribute {attribute:?}, which {} has not; make a new index, or pass --fingerprints-only",
                self.target.path.display()
            );
        }
        if let Some(description) = reader.description() {
            console::note(format_args!("{name}: {}", with_flags(description)));
        }
        let raw = input::raw_size(path, reading).zip(reading.bits);
        console::set_unmetered(
            loader.load.read,
            raw.map(|(size, bits)| size / u64::from(bits / 8)),
        );
        reader.load_into(loader)?;
        input::report_reading(path, &reader);
        Ok(())
    }
}

fn load_index(loader: &mut AnyLoader, path: &Path, memory: usize) -> Result<()> {
    // The load itself needs most of the budget, and reading in order needs no map.
    let other = AnyIndex::open_read_only_with(path, &Options::new().memory(memory / 4).map(false))?
        .snapshot()?;
    console::set_unmetered(loader.load.read, Some(other.len()));
    Ok(loader.push_index(&other)?)
}
