use std::path::PathBuf;
use std::task::Poll;

use anyhow::{Result, ensure};
use hamdex::documents::{Line, Problem, Stream};
use hamdex::text::Recipe;
use hamdex::{AnyIndex, IdKind, Options, Width};

use crate::cli::args::{IdsName, RecipeArgs};
use crate::cli::gate::{Gate, Rule};
use crate::cli::layout::{self, Layout};
use crate::cli::target::{Target, with_recipe};
use crate::cli::threshold::Threshold;
use crate::cli::usage::if_invalid;
use crate::cli::{console, interrupt};

/// Pass on the lines that have no match in an index, and add them to it
///
/// Sees duplicates within the stream and across runs. Lines without text pass through. After a
/// crash a line may pass twice, but none is lost.
///
/// The index holds no text, so a match is an estimate, with --jaccard too: the promise of dedup, that
/// each removal is verified, does not cover filter. With --similarity a new index gets the widest of
/// 256, 128 and 64 bits that its recipe and --tables allow.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tail -f app.log | hamdex filter seen.hdx --radius 3 --keep 100000\n  \
                        hamdex filter seen.hdx --jaccard 0.7 --text-field payload < events.jsonl"
)]
pub struct Filter {
    #[command(flatten)]
    target: Target,
    /// Files and folders of lines, JSON Lines or CSV; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    threshold: Threshold,
    /// Compare with the N most recent entries only, and remove older ones from the index
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: Option<u64>,
    /// Whether a new index numbers its lines, or takes the records' ids as text [default: text with --id-field, else number]
    #[arg(long, ignore_case = true)]
    ids: Option<IdsName>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    layout: Layout,
}

impl Filter {
    pub fn run(self, options: Options) -> Result<()> {
        self.threshold.require()?;
        let info = self.target.inspect(self.ids.map(IdKind::from))?;
        let has_own_ids = self.layout.id_field.is_some();
        let implied =
            if has_own_ids && self.keep.is_none() { IdKind::Text } else { IdKind::Number };
        let ids =
            info.as_ref().map(|info| info.ids).or(self.ids.map(IdKind::from)).unwrap_or(implied);
        if has_own_ids && ids == IdKind::Number {
            console::warn("an index with number ids numbers its lines, so --id-field is not used");
        }
        ensure!(
            self.keep.is_none() || ids == IdKind::Number,
            "--keep needs an index with number ids, which give its order"
        );
        let jaccard = self.threshold.jaccard;
        let implied = jaccard.map_or(Recipe::default(), |_| Recipe::Shingles(3));
        let recipe = self.recipe.resolve_or(info.as_ref(), implied)?;
        self.threshold.check(recipe)?;
        let width = self.target.width(info.as_ref())?.unwrap_or_else(|| self.new_width(recipe));
        recipe.fingerprint_bytes("", width).map_err(if_invalid)?;
        let mut layout = self.layout.clone();
        layout.keep_markup = matches!(recipe, Recipe::SymbolShingles(_));
        let lines =
            layout.open(&self.files, Some(&self.target.path))?.stream().map_err(if_invalid)?;
        let options = with_recipe(options, recipe, width, jaccard);
        self.target.write(width, ids, options, |index, _| self.filter(lines, index, recipe))
    }

    /// A similarity comes to a radius at which narrow fingerprints of unrelated lines match.
    fn new_width(&self, recipe: Recipe) -> Width {
        let is_allowed = |width: &Width| {
            recipe.fingerprint_bytes("", *width).is_ok()
                && self.target.tables.is_none_or(|tables| width.takes_tables(tables))
        };
        let widest = [256, 128, 64].into_iter().flat_map(Width::new).find(is_allowed);
        widest.filter(|_| self.threshold.similarity.is_some()).unwrap_or(recipe.default_width())
    }

    fn filter(&self, lines: Stream, index: &AnyIndex, recipe: Recipe) -> Result<()> {
        let width = index.width();
        let rule = match self.threshold.jaccard {
            Some(jaccard) => {
                let reaches =
                    |&distance: &u32| recipe.estimated_similarity(width, distance) >= jaccard;
                Rule::EqualBlock((0..=width.bits()).rfind(reaches).unwrap_or(0))
            }
            None => Rule::Within(self.threshold.radius(width, recipe)?),
        };
        let mut gate = Gate::new(index, &self.target.path, rule, self.keep)?;
        let outcome = pass(lines, recipe, width, &mut gate);
        // What has been passed on is recorded even if the input then failed.
        let committed = gate.commit();
        outcome.and(committed)?;
        layout::summarise("passed on unchecked");
        console::clear_progress();
        console::note(format_args!("kept {} of {}", gate.kept, console::count(gate.read, "line")));
        Ok(())
    }
}

fn pass(mut lines: Stream, recipe: Recipe, width: Width, gate: &mut Gate) -> Result<()> {
    loop {
        let polled = lines.poll()?;
        interrupt::check()?;
        match polled {
            Poll::Pending => gate.pause()?,
            Poll::Ready(None) => return Ok(()),
            Poll::Ready(Some(Line { bytes, text: None, .. })) => gate.pass(&bytes)?,
            Poll::Ready(Some(Line { bytes, id, text: Some(text), place, .. })) => {
                let fingerprint = match text {
                    Ok(text) => recipe.features_fingerprint(&text, width)?,
                    Err(Problem::Empty) => None,
                    Err(problem) => {
                        layout::report(format_args!("passed on unchecked {place}: {problem}"));
                        None
                    }
                };
                gate.offer(&bytes, id, fingerprint)?;
            }
        }
    }
}
