use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hamdex::{Fingerprint, IdKind, Index, Info, Options};

use crate::args::{IdsName, RecipeArgs};
use crate::documents::{Document, DocumentId, Documents, Layout, Piece, Splitting};
use crate::target::{Target, id_after};
use crate::typed::{CliId, with_ids, with_width};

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
    target: Target,
    /// Files, folders and JSON Lines corpora; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Whether a new index's ids are numbers or text [default: as the first documents have them]
    #[arg(long, ignore_case = true)]
    ids: Option<IdsName>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    layout: Layout,
}

impl Add {
    pub fn run(self, options: Options) -> Result<()> {
        let info = self.target.inspect(self.ids.map(IdKind::from))?;
        with_width!(self.target.bits(info.as_ref()).unwrap_or(64), F => self.add::<F>(info.as_ref(), options))
    }

    fn add<F: Fingerprint>(&self, info: Option<&Info>, options: Options) -> Result<()> {
        let recipe = self.recipe.resolve(info)?;
        let mut documents = Documents::<F>::new(&self.paths, &self.layout, recipe)?;
        let has_paths = documents.has_whole_files();
        let sample: Vec<_> = documents
            .by_ref()
            .take(SAMPLE)
            .map(|d| d.map(Document::without_content))
            .collect::<Result<_>>()?;
        let has_text =
            has_paths || sample.iter().any(|document| matches!(document.id, DocumentId::Text(_)));
        let shown = if has_text { IdKind::Text } else { IdKind::Number };
        let documents = sample.into_iter().map(Ok).chain(documents);
        with_ids!(info.map(|info| info.ids).or(self.ids.map(IdKind::from)).unwrap_or(shown), I => {
            self.target.write::<F, I>(info.is_some(), options.recipe(recipe), |index| self.load(index, documents))
        })
    }

    fn load<F: Fingerprint, I: CliId>(
        &self,
        index: &Index<F, I>,
        documents: impl Iterator<Item = Result<Document<F>>>,
    ) -> Result<()> {
        let mut highest = index.snapshot()?.info().highest_id;
        let mut given_out = HashSet::new();
        let mut entry = |document: Result<Document<F>>| -> Result<Option<(I, F)>> {
            let Document { id, is_numbered, fingerprint, piece } = document?;
            let text = if is_numbered { id_after(highest)?.to_string() } else { id.into_text() };
            let number = u64::parse(&text);
            highest = highest.max(number);
            // Lines never have ids of their own, so only a record's number can be claimed later.
            if is_numbered && matches!(piece, Piece::Line { splitting: Splitting::Records, .. }) {
                given_out.insert(number);
            } else if given_out.contains(&number) {
                bail!(
                    "{piece}: the id {text} went to an earlier record that had none; give every record an id"
                );
            }
            let Some(fingerprint) = fingerprint else { return Ok(None) };
            let id = I::parse(&text).with_context(|| {
                format!("{piece}: the id {text:?} is not a plain number; text ids need an index made with --ids text")
            })?;
            Ok(Some((id, fingerprint)))
        };
        let summary =
            index.try_bulk_load(documents.filter_map(|document| entry(document).transpose()))?;
        self.target.report(index, summary)
    }
}
