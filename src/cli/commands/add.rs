//! `hamdex add`.

use std::collections::HashSet;
use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::cli::args::{IdsName, RecipeArgs};
use crate::cli::layout::{DocumentArgs, describe, fingerprints};
use crate::cli::target::TargetIndex;
use crate::documents::Document;
use crate::index::any::AnyLoader;
use crate::{AnyId, IdKind, IdRef, Options};

/// The documents that decide a new index's kind of id.
const SAMPLE: usize = 1000;

/// Fingerprint documents into an index, all or nothing
///
/// A file's id is its path. An id that is present gets the new fingerprint.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex add pages.hdx pages/ --bits 128\n  hamdex add news.hdx articles.jsonl"
)]
pub struct Add {
    #[command(flatten)]
    target: TargetIndex,
    /// Files and folders: of text, HTML, JSON, CSV, Parquet, Arrow or WET; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Whether a new index's ids are numbers or text [default: as the first documents have them]
    #[arg(long, ignore_case = true)]
    ids: Option<IdsName>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    layout: DocumentArgs,
}

impl Add {
    pub fn run(self, options: Options) -> Result<()> {
        let info = self.target.inspect(self.ids.map(IdKind::from))?;
        let recipe = self.recipe.resolve(info.as_ref())?;
        let width = self.target.width(info.as_ref())?.unwrap_or(recipe.default_width());
        let corpus = self.layout.open(&self.paths, Some(&self.target.path))?;
        let has_paths = corpus.has_whole_files();
        let mut documents = fingerprints(corpus, recipe, width, &options)?;
        let sample: Vec<_> = documents.by_ref().take(SAMPLE).collect::<crate::Result<_>>()?;
        let has_text =
            has_paths || sample.iter().any(|document| matches!(document.id, AnyId::Text(_)));
        let shown = if has_text { IdKind::Text } else { IdKind::Number };
        let ids = info.map(|info| info.ids).or(self.ids.map(IdKind::from)).unwrap_or(shown);
        let options = recipe.options(options, width);
        self.target.load(width, ids, options, |loader| {
            push_all(loader, ids, sample.into_iter().map(Ok).chain(&mut documents))?;
            describe("input", documents.census());
            Ok(())
        })
    }
}

fn push_all(
    loader: &mut AnyLoader,
    ids: IdKind,
    documents: impl Iterator<Item = crate::Result<Document>>,
) -> Result<()> {
    let mut given_out = HashSet::new();
    for document in documents {
        let Document { id, is_numbered, is_record, result: fingerprint, location, .. } = document?;
        let text = if is_numbered {
            loader.number_rows(NonZeroU64::MIN)?.to_string()
        } else {
            id.to_string()
        };
        let number = IdRef::Text(&text).number();
        // Lines never have ids of their own, so only a record's number can be claimed later.
        if is_numbered && is_record {
            given_out.insert(number);
        } else if given_out.contains(&number) {
            bail!(
                "{location}: the id {text} went to an earlier record that had none; give every record an id"
            );
        }
        let Some(fingerprint) = fingerprint else { continue };
        let id = IdRef::parse(ids, &text).with_context(|| {
            format!("{location}: the id {text:?} is not a plain number; text ids need an index made with --ids text")
        })?;
        loader.push(id, &fingerprint)?;
    }
    Ok(())
}
