//! `hamdex load`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::cli::args::{Columns, RecipeArgs};
use crate::cli::flags::with_flags;
use crate::cli::target::TargetIndex;
use crate::cli::{console, input};
use crate::formats::{ReadOptions, Reader, parse_attribute};
use crate::index::any::AnyLoader;
use crate::{AnyIndex, IdKind, Info, Options, Width};

/// The files that decide a new index's width and kind of id.
const SAMPLE_FILES: usize = 16;

/// Load fingerprints into an index, all or nothing
///
/// Takes CSV, TSV, JSON Lines, Parquet, NumPy .npy, PDQ and raw files, plain, gzip or zstd, and
/// other indexes. An export needs no flags to come back whole.
/// An id that is present gets the new fingerprints, and keeps the attributes and data that the file
/// lacks. Pass --recipe to record how the fingerprints were made, so that the index can be queried by text.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex load photos.hdx hashes.csv\n  \
                        cat dump.txt | hamdex load pages.hdx --notation decimal\n  \
                        hamdex load all.hdx monday.hdx tuesday.hdx\n  \
                        hamdex load videos.hdx frames.csv --multi --attribute owner --data title\n  \
                        hamdex load videos.hdx more-frames.csv --append\n  \
                        hamdex load new.hdx old.hdx --attribute state=0")]
pub struct Load {
    #[command(flatten)]
    target: TargetIndex,
    /// Files of fingerprints, or indexes; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For a new index: let an id have several fingerprints; rows with one id are one item
    #[arg(long)]
    multi: bool,
    /// Add to the fingerprints that the ids have, rather than replace them; implies --multi
    #[arg(long, conflicts_with = "last_wins")]
    append: bool,
    /// Where an id comes with different fingerprints, keep the last, rather than fail
    #[arg(long, conflicts_with = "multi")]
    last_wins: bool,
    /// Keep this column of whole numbers, booleans or times as an attribute, for --where; NAME=VALUE gives every item that value; may be repeated [default: the index's, or an export's]
    #[arg(long, value_name = "COLUMN", value_parser = parse_source)]
    attribute: Vec<AttributeSource>,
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

/// What one `--attribute` says.
#[derive(Clone)]
struct AttributeSource {
    name: String,
    /// Without it, the values are in the column of that name.
    constant: Option<i64>,
}

fn parse_source(text: &str) -> crate::Result<AttributeSource> {
    Ok(match text.split_once('=') {
        Some((name, value)) => {
            AttributeSource { name: name.trim().into(), constant: Some(parse_attribute(value)?) }
        }
        None => AttributeSource { name: text.into(), constant: None },
    })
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
    /// Those for which a file needs no column, since its ids may be present.
    optional_attributes: Vec<String>,
}

impl Load {
    pub fn run(self, options: Options, memory: usize) -> Result<()> {
        let recipe = self.recipe.given()?;
        let paths = input::or_stdin(&self.files);
        let mut opened = Vec::new();
        let mut model = match self.target.inspect(self.columns.ids.map(IdKind::from))? {
            Some(info) => self.model_of_existing(info)?,
            None if paths.iter().any(|path| is_index(path)) => self.model_of_indexes(&paths)?,
            None => self.model_of_files(&paths, &mut opened)?,
        };
        for (name, _) in self.constants() {
            if !model.attributes.contains(name) {
                model.attributes.push(name.clone());
            }
        }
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
            if self.append {
                loader.append()?;
            }
            for (name, value) in self.constants() {
                loader.attribute(name, value)?;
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

    /// The attributes that `--attribute` takes from columns.
    fn named_columns(&self) -> Vec<String> {
        let sources = self.attribute.iter().filter(|source| source.constant.is_none());
        sources.map(|source| source.name.clone()).collect()
    }

    /// The attributes to which it gives a value.
    fn constants(&self) -> impl Iterator<Item = (&String, i64)> {
        self.attribute.iter().filter_map(|source| Some((&source.name, source.constant?)))
    }

    fn is_constant(&self, attribute: &String) -> bool {
        self.constants().any(|(name, _)| name == attribute)
    }

    fn model_of_flags(&self) -> Model {
        Model {
            width: self.target.bits,
            ids: self.columns.ids.map(IdKind::from),
            tables: None,
            is_multi: self.multi || self.append,
            attributes: self.named_columns(),
            optional_attributes: Vec::new(),
        }
    }

    fn model_of_existing(&self, info: Info) -> Result<Model> {
        let path = self.target.path.display();
        let advice = "leave the flag out, or make a new index";
        ensure!(info.multi || !self.multi, "{path} was made without --multi; {advice}");
        ensure!(
            info.multi || !self.append,
            "{path} was made without --multi, which --append needs; copy it with: hamdex load NEW {path} --multi"
        );
        for AttributeSource { name, .. } in &self.attribute {
            ensure!(
                info.attributes.contains(name),
                "{path} has no attribute {name:?} among {:?}; for a further one, copy it with: hamdex load NEW {path} --attribute NAME=VALUE",
                info.attributes
            );
        }
        let named = self.named_columns();
        let is_optional = |name: &&String| info.entries > 0 && !named.contains(name);
        Ok(Model {
            width: Some(Width::new(info.bits)?),
            ids: Some(info.ids),
            tables: None,
            is_multi: info.multi,
            optional_attributes: info.attributes.iter().filter(is_optional).cloned().collect(),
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
        let in_columns = |names: &[String]| {
            names.iter().filter(|name| !self.is_constant(name)).cloned().collect()
        };
        ReadOptions {
            multi: model.is_multi,
            attributes: in_columns(&model.attributes),
            optional_attributes: in_columns(&model.optional_attributes),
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
        let has_chosen = self.fingerprints_only || !self.named_columns().is_empty();
        let is_dropped = |name: &&String| {
            let is_read = |read: &String| read.to_lowercase() == name.to_lowercase();
            !reading.attributes.iter().any(is_read) && !self.is_constant(name)
        };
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
        let is_lacking = |attribute: &&String| {
            reader.ids().is_some()
                && reader.attributes().is_some_and(|read| !read.contains(attribute))
        };
        for attribute in reading.attributes.iter().filter(is_lacking) {
            console::note(format_args!(
                "{name} has no column {attribute:?}, so each id keeps its value"
            ));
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
