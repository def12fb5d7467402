//! `hamdex query`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::answers::{Answers, print_graph};
use crate::cli::args::{Columns, RecipeArgs, recipe_of};
use crate::cli::conditions::Conditions;
use crate::cli::id_list::IdList;
use crate::cli::layout::{DocumentArgs, describe, fingerprints};
use crate::cli::output::Style;
use crate::cli::shown::HitPrinter;
use crate::cli::threshold::{Threshold, pairs_among, warn_of_chance};
use crate::cli::usage::usage;
use crate::cli::{id_list, input};
use crate::formats::{Column, Notation, parse_fingerprint_bytes};
use crate::index::any::{AnyQuery, AnySnapshot};
use crate::message::message;
use crate::text::Recipe;
use crate::{AnyId, Error, IdKind, IdRef, Info, Options};

/// Find the entries near fingerprints, documents or stored entries
///
/// Prints query, id and distance, nearest first. Without --radius or -k it finds the 10 nearest.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex query pages.hdx 95252712af93a816 --radius 3\n  \
                        hamdex query pages.hdx --file queries.csv -k 5\n  \
                        hamdex query pages.hdx --document new.html --similarity 0.9\n  \
                        hamdex query pages.hdx --id 17 --only recent.txt\n  \
                        hamdex query pages.hdx --all -k 5\n  \
                        hamdex query videos.hdx --file clip.tsv --together --radius 31 --where 'owner = 7'")]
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
    /// Query by this stored entry, which is left out of its own hits
    #[arg(long, allow_hyphen_values = true)]
    id: Vec<String>,
    /// Query by every stored entry, in the order of the ids
    #[arg(long, conflicts_with_all = ["fingerprints", "file", "text", "document", "id", "explain"])]
    all: bool,
    /// Consider only the ids that FILE lists, one a line
    #[arg(long, value_name = "FILE")]
    only: Option<PathBuf>,
    /// Consider all but the ids that FILE lists, one a line
    #[arg(long, value_name = "FILE")]
    except: Option<PathBuf>,
    #[command(flatten)]
    conditions: Conditions,
    /// Take the queries as one item, and print id, how many of them match it, and the least distance
    #[arg(long, conflicts_with_all = ["all", "explain"])]
    together: bool,
    /// Add a column: an attribute's name, data, or data_base64; may be repeated
    #[arg(long, value_name = "NAME")]
    show: Vec<String>,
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
    layout: DocumentArgs,
}

impl Query {
    pub fn run(self, options: Options, memory: usize) -> Result<()> {
        let recipe = match self.text.is_empty() && self.document.is_empty() {
            true => self.recipe.given()?,
            false => Some(self.recipe.resolve(Some(&Info::read(&self.index)?))?),
        };
        let mut options = options.verify(self.verify);
        if let Some(recipe) = recipe {
            options = options.recipe(recipe);
        }
        let files = self.files();
        let inputs = files.iter().chain(&self.document).chain(&self.only).chain(&self.except);
        if self.only.iter().chain(&self.except).any(|list| input::is_stdin(list))
            && inputs.filter(|path| input::is_stdin(path)).count() > 1
        {
            return Err(usage("standard input can hold the queries or one list of ids, not both"));
        }

        if self.together {
            self.threshold.require()?;
        }
        let view = input::snapshot(&self.index, &options)?;
        let radius =
            self.threshold.radius(view.width(), recipe.unwrap_or(recipe_of(&view.info())))?;
        let k = self.k.unwrap_or(if self.threshold.is_given() { usize::MAX } else { 10 });
        let query = self.with_lists(view.query().k(k).radius(radius), &view, memory)?;
        let query = query.matching(&self.conditions.filter());
        let printer = HitPrinter::new(self.style, &view, &self.show)?;
        let comparisons = if self.all {
            print_graph(query, printer)?;
            pairs_among(view.info().fingerprints)
        } else {
            let mut answers = Answers::new(query, self.explain, self.together, printer, memory);
            self.ask_by_arguments(&view, recipe.unwrap_or_default(), &options, &mut answers)?;
            self.ask_by_ids(&view, &mut answers)?;
            files.iter().try_for_each(|path| self.ask_by_file(&view, path, &mut answers))?;
            answers.finish()? as f64 * view.info().fingerprints as f64
        };
        if self.threshold.is_given() {
            warn_of_chance(view.width(), radius, comparisons);
        }
        Ok(())
    }

    /// The files of queries, with standard input if it is named or nothing else is.
    fn files(&self) -> Vec<PathBuf> {
        let given = self.fingerprints.len()
            + self.file.len()
            + self.text.len()
            + self.document.len()
            + self.id.len();
        let reads_stdin =
            self.fingerprints.iter().any(|argument| argument == "-") || given == 0 && !self.all;
        self.file.iter().cloned().chain(reads_stdin.then(|| "-".into())).collect()
    }

    fn with_lists(
        &self,
        mut query: AnyQuery,
        view: &AnySnapshot,
        memory: usize,
    ) -> Result<AnyQuery> {
        if self.together && !self.id.is_empty() {
            let askers = self.id.iter().map(|text| id_list::parse(view.info().ids, text));
            query = query.except(askers.collect::<Result<Vec<_>>>()?);
        }
        let mut room = memory / 2 + (16 << 20);
        if let Some(path) = &self.only {
            query = query.only(IdList::read(path, view, &mut room)?.iter());
        }
        if let Some(path) = &self.except {
            query = query.except(IdList::read(path, view, &mut room)?.iter());
        }
        Ok(query)
    }

    fn ask_by_arguments(
        &self,
        view: &AnySnapshot,
        recipe: Recipe,
        options: &Options,
        answers: &mut Answers,
    ) -> Result<()> {
        let width = view.width();
        let notation = self.columns.notation.map(Notation::from);
        for argument in self.fingerprints.iter().filter(|argument| *argument != "-") {
            let parsed = parse_fingerprint_bytes(argument, width, notation);
            let refuse = |error: Error| {
                usage(message![error.message(), "; for a file pass --file, for text --text"])
            };
            answers.ask(None, &parsed.map_err(refuse)?)?;
        }
        for text in &self.text {
            let fingerprint = recipe.fingerprint_bytes(text, width)?;
            answers.ask(
                None,
                &fingerprint.with_context(|| format!("{text:?} has no text to query by"))?,
            )?;
        }
        if !self.document.is_empty() {
            let corpus = self.layout.open(&self.document, Some(&self.index))?;
            let mut documents = fingerprints(corpus, recipe, width, options)?;
            for document in &mut documents {
                let document = document?;
                let label = (!document.is_numbered).then_some(document.id);
                match document.result {
                    Some(fingerprint) => answers.ask(label, &fingerprint)?,
                    None => answers.skip(),
                }
            }
            describe("queries", documents.census());
        }
        Ok(())
    }

    fn ask_by_ids(&self, view: &AnySnapshot, answers: &mut Answers) -> Result<()> {
        for text in &self.id {
            let id = id_list::parse(view.info().ids, text)?;
            let is_present = if self.together {
                let item = view.item(id)?;
                for fingerprint in item.iter().flat_map(|item| &item.fingerprints) {
                    answers.ask(None, fingerprint)?;
                }
                item.is_some()
            } else {
                answers.ask_by_id(id)?
            };
            anyhow::ensure!(
                is_present,
                "{} has no entry with the id {text:?}",
                self.index.display()
            );
        }
        Ok(())
    }

    fn ask_by_file(&self, view: &AnySnapshot, path: &Path, answers: &mut Answers) -> Result<()> {
        let mut reading = self.columns.read_options(Some(view.width()), self.layout.skip_invalid);
        // The rows of one item need no labels.
        reading.id_column = reading.id_column.or(self.together.then_some(Column::Absent));
        let mut reader = input::fingerprints(path, &reading)?;
        let ids = reader.ids();
        // A label is only printed, so one that is no number is no fault.
        for entry in
            reader.any_entries(view.width(), ids.map_or(IdKind::Number, |_| IdKind::Text), 0)
        {
            let (id, fingerprint) = entry?;
            let number = IdRef::from(&id).number().filter(|_| ids == Some(IdKind::Number));
            answers.ask(ids.map(|_| number.map_or(id, AnyId::Number)), &fingerprint)?;
        }
        input::report_reading(path, &reader);
        Ok(())
    }
}
