use std::path::PathBuf;

use anyhow::{Context, Result};
use hamdex::formats::{Notation, parse_fingerprint};
use hamdex::text::Recipe;
use hamdex::{Fingerprint, IdKind, Info, Options, Snapshot};

use crate::args::{Columns, RecipeArgs, usage};
use crate::documents::{DocumentId, Documents, Layout};
use crate::output::{Rows, Style};
use crate::threshold::{Threshold, warn_of_chance};
use crate::typed::{CliId, with_snapshot};
use crate::{console, input};

/// Batches grow to this many queries, which is enough to share their probes...
const MAX_BATCH: usize = 1 << 15;
/// ...unless their hits would be more than this.
const MAX_HITS: usize = 1 << 20;

/// Find the entries near fingerprints or documents
///
/// Prints query, id and distance, nearest first. Without --radius or -k it finds the 10 nearest.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex query pages.hdx 95252712af93a816 --radius 3\n  \
                        hamdex query pages.hdx --file queries.csv -k 5\n  \
                        hamdex query pages.hdx --document new.html --similarity 0.9")]
pub struct Query {
    /// The index file
    index: PathBuf,
    /// Fingerprints in hex, or in decimal if negative or too long for hex; - or none is standard input
    #[arg(value_name = "FINGERPRINT", allow_negative_numbers = true)]
    fingerprints: Vec<String>,
    /// Read the queries from a file, in any form that load takes
    #[arg(long, short)]
    file: Vec<PathBuf>,
    /// Query by this text
    #[arg(long, allow_hyphen_values = true)]
    text: Vec<String>,
    /// Query by the documents at this path
    #[arg(long, value_name = "PATH")]
    document: Vec<PathBuf>,
    #[command(flatten)]
    threshold: Threshold,
    /// Find only the K nearest
    #[arg(short)]
    k: Option<usize>,
    /// Report each query's plan, probes and candidates on standard error
    #[arg(long)]
    explain: bool,
    /// Verify the whole index first, as check does
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    layout: Layout,
}

impl Query {
    pub fn run(self, options: Options) -> Result<()> {
        let recipe = match self.text.is_empty() && self.document.is_empty() {
            true => self.recipe.given()?,
            false => Some(self.recipe.resolve(Some(&Info::read(&self.index)?))?),
        };
        let options = recipe.into_iter().fold(options.verify(self.verify), Options::recipe);
        with_snapshot!(&self.index, &options, view => self.query(&view, recipe.unwrap_or_default()))
    }

    fn query<F: Fingerprint, I: CliId>(&self, view: &Snapshot<F, I>, recipe: Recipe) -> Result<()> {
        let radius = self.threshold.radius::<F>()?;
        let mut asker = Asker {
            view,
            k: self.k.unwrap_or(if self.threshold.is_given() { usize::MAX } else { 10 }),
            radius,
            explain: self.explain,
            rows: Rows::new(self.style),
            labels: Vec::new(),
            queries: Vec::new(),
            batch_size: 16,
            position: 0,
        };
        let (dashes, arguments): (Vec<_>, Vec<_>) =
            self.fingerprints.iter().partition(|argument| *argument == "-");
        for argument in arguments {
            let parsed = parse_fingerprint(argument, self.columns.notation.map(Notation::from));
            asker.ask(
                None,
                parsed.map_err(|error| {
                    usage(format!("{error}; for a file pass --file, for text --text"))
                })?,
            )?;
        }
        for text in &self.text {
            asker.ask(
                None,
                recipe
                    .fingerprint(text)?
                    .with_context(|| format!("{text:?} has no text to query by"))?,
            )?;
        }
        if !self.document.is_empty() {
            for document in Documents::new(&self.document, &self.layout, recipe)? {
                let document = document?;
                let label = (!document.is_numbered).then_some(document.id);
                match document.fingerprint {
                    Some(fingerprint) => asker.ask(label, fingerprint)?,
                    None => asker.position += 1,
                }
            }
        }
        let mut files = self.file.clone();
        if !dashes.is_empty() || asker.position == 0 && files.is_empty() && self.document.is_empty()
        {
            files.push("-".into());
        }
        for path in files {
            let mut reader = input::fingerprints(
                &path,
                &self.columns.read_options(Some(F::BITS), self.layout.skip_invalid),
            )?;
            let ids = reader.ids();
            for entry in reader.entries::<F, String>(0) {
                let (id, fingerprint) = entry?;
                let number = id.number().filter(|_| ids == Some(IdKind::Number));
                asker.ask(
                    ids.map(|_| number.map_or(DocumentId::Text(id), DocumentId::Number)),
                    fingerprint,
                )?;
            }
            input::report_skipped(&path, &reader);
        }
        asker.answer()?;
        if self.threshold.is_given() {
            warn_of_chance::<F>(radius, asker.position as f64 * view.len() as f64);
        }
        Ok(())
    }
}

/// Gathers queries into batches, and prints their hits.
struct Asker<'a, F: Fingerprint, I: CliId> {
    view: &'a Snapshot<F, I>,
    k: usize,
    radius: u32,
    explain: bool,
    rows: Rows,
    labels: Vec<DocumentId>,
    queries: Vec<F>,
    batch_size: usize,
    position: u64,
}

impl<F: Fingerprint, I: CliId> Asker<'_, F, I> {
    fn ask(&mut self, label: Option<DocumentId>, query: F) -> Result<()> {
        self.labels.push(label.unwrap_or(DocumentId::Number(self.position)));
        self.queries.push(query);
        self.position += 1;
        if self.queries.len() >= self.batch_size { self.answer() } else { Ok(()) }
    }

    fn answer(&mut self) -> Result<()> {
        console::check_interrupt()?;
        let explain = |(&query, label): (&F, &DocumentId)| {
            let (hits, stats) = self.view.explain(query, self.k, self.radius)?;
            let (label, hamdex::Stats { plan, probes, candidates, .. }) =
                (label.clone().into_text(), stats);
            console::note(format_args!(
                "query {label}: plan {plan:?}, {probes} probes, {candidates} candidates"
            ));
            Ok(hits)
        };
        let answers = match self.explain {
            true => self.queries.iter().zip(&self.labels).map(explain).collect(),
            false => self.view.nearest_within_batch(&self.queries, self.k, self.radius),
        }?;
        for (label, hits) in self.labels.iter().zip(&answers) {
            for hit in hits {
                self.rows.print(&[
                    ("query", label.cell()),
                    ("id", hit.id.cell()),
                    ("distance", hit.distance.into()),
                ])?;
            }
        }
        let hits: usize = answers.iter().map(Vec::len).sum();
        let affordable = self.batch_size.saturating_mul(MAX_HITS) / hits.max(1);
        self.batch_size = affordable.clamp(1, MAX_BATCH.min(8 * self.batch_size));
        self.labels.clear();
        self.queries.clear();
        self.rows.flush()
    }
}
