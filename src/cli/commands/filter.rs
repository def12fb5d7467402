//! `hamdex filter`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use same_file::Handle;

use crate::cli::args::{IdsName, RecipeArgs};
use crate::cli::gate::Gate;
use crate::cli::layout::DocumentArgs;
use crate::cli::near_lines::NearLines;
use crate::cli::removed_lines::RemovedLines;
use crate::cli::target::TargetIndex;
use crate::cli::threshold::Threshold;
use crate::cli::usage::{if_invalid, usage};
use crate::cli::{console, input};
use crate::dedup::Seen;
use crate::documents::{Corpus, Stream};
use crate::text::{By, Recipe};
use crate::{Error, IdKind, Info, Options, Width};

/// Pass on the lines that have no match in an index, and add them to it
///
/// Sees duplicates within the stream and across runs. Lines without text pass through. After a
/// crash a line may pass twice, but none is lost.
///
/// With --jaccard each match is verified, by the rules of dedup. For that the index keeps the text of
/// every line that it remembers, as that of dedup --seen does. With --by exact it keeps only a hash.
///
/// With --radius or --similarity it keeps a SimHash and no text, so a match is an estimate. For a
/// similarity, a new index gets the widest of 256, 128 and 64 bits that its recipe and --tables allow.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tail -f app.log | hamdex filter seen.hdx --radius 3 --keep 100000\n  \
                        hamdex filter seen.hdx --jaccard 0.7 --text-field payload < events.jsonl"
)]
pub struct Filter {
    #[command(flatten)]
    target: TargetIndex,
    /// Files and folders of lines, JSON Lines or CSV; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    threshold: Threshold,
    /// With --jaccard: let the n-grams of the whole texts alone decide, whatever their values, numbers and signs; for logs
    #[arg(long, conflicts_with_all = ["radius", "similarity"])]
    loose: bool,
    /// Append the dropped lines to this file, uncompressed
    #[arg(long, value_name = "FILE")]
    removed: Option<PathBuf>,
    /// Compare with the N most recent entries only, and remove older ones from the index
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: Option<u64>,
    /// With --radius or --similarity: whether a new index numbers its lines, or takes the records' ids as text [default: text with --id-field, else number]
    #[arg(long, ignore_case = true)]
    ids: Option<IdsName>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    layout: DocumentArgs,
}

impl Filter {
    pub fn run(self, options: Options) -> Result<()> {
        if self.layout.whole {
            return Err(usage("filter passes on lines, so it takes no --whole"));
        } else if self.threshold.jaccard.is_some() || self.recipe.is_exact()? {
            return self.verify(&options);
        }
        self.threshold.require()?;
        self.estimate(options)
    }

    fn verify(&self, options: &Options) -> Result<()> {
        if self.threshold.is_estimate() || self.recipe.names_simhash() {
            return Err(usage(
                "--jaccard and --by exact do not go with the flags of SimHash, which take --radius or --similarity",
            ));
        } else if self.target.bits.is_some() || self.target.tables.is_some() || self.ids.is_some() {
            console::warn(
                "--bits, --tables and --ids are for --radius and --similarity, and are not used",
            );
        }
        let path = &self.target.path;
        let recorded = match Seen::read(path) {
            Err(Error::NotFound { .. }) => (By::Words, 3),
            seen => seen?.map(|seen| (seen.by, seen.ngram)).ok_or_else(|| {
                usage(format!(
                    "{} holds fingerprints without their texts, so a match cannot be verified; go on with --radius, or name a new index",
                    path.display()
                ))
            })?,
        };
        let (by, ngram) = self.recipe.units()?.unwrap_or(recorded);
        let method = self.threshold.verified((by, ngram), self.loose)?.seen(path).options(options);
        let (lines, removed) = self.open(by)?;
        let screen = method.screen(self.keep).map_err(if_invalid)?;
        Gate::new(screen, removed).filter(lines)
    }

    fn estimate(&self, options: Options) -> Result<()> {
        let info = self.target.inspect(self.ids.map(IdKind::from))?;
        let has_id_field = self.layout.id_field.is_some();
        let implied =
            if has_id_field && self.keep.is_none() { IdKind::Text } else { IdKind::Number };
        let ids =
            info.as_ref().map(|info| info.ids).or(self.ids.map(IdKind::from)).unwrap_or(implied);
        if has_id_field && ids == IdKind::Number {
            console::warn("an index with number ids numbers its lines, so --id-field is not used");
        }
        ensure!(
            self.keep.is_none() || ids == IdKind::Number,
            "--keep needs an index with number ids, which give its order"
        );
        let recipe = self.recipe.resolve(info.as_ref())?;
        self.threshold.check(recipe)?;
        let width = self.target.width(info.as_ref())?.unwrap_or_else(|| self.new_width(recipe));
        recipe.fingerprint_bytes("", width).map_err(if_invalid)?;
        let radius = self.threshold.radius(width, recipe)?;
        let (lines, removed) = self.open(recipe.shingles().map_or(By::Words, |(by, _)| by))?;
        self.target.write(width, ids, recipe.options(options, width), |index, _| {
            let memory = NearLines::new(index, recipe, radius, self.keep)?;
            Gate::new(memory, removed).filter(lines)
        })
    }

    fn open(&self, by: By) -> Result<(Stream, Option<RemovedLines>)> {
        if let Some(path) = &self.removed {
            self.check_removed(path)?;
        }
        let options = self.layout.options();
        let not_input = self.removed.iter().chain([&self.target.path]);
        let corpus = Corpus::open_without(input::or_stdin(&self.files), &options, not_input);
        let lines = corpus.and_then(|corpus| corpus.stream(by)).map_err(if_invalid)?;
        Ok((lines, self.removed.as_deref().map(RemovedLines::open).transpose()?))
    }

    fn check_removed(&self, path: &Path) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let file = path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let others = self.files.iter().chain([&self.target.path]).filter(|other| other.is_file());
        let mut others = others.map(Handle::from_path).chain([Handle::stdin(), Handle::stdout()]);
        let cause = if input::is_stdin(path) {
            "is standard output, which has the kept lines"
        } else if ["gz", "zst", "zstd", "xz", "bz2"].iter().any(|known| extension == *known) {
            "is named for a compression, but lines are appended as they are"
        } else if *path == self.target.path
            || Info::is_index(path)
            || file.is_some() && others.any(|other| other.ok() == file)
        {
            "is the index, an input or the output; give the removed a file of their own"
        } else {
            return Ok(());
        };
        Err(usage(format!("{} {cause}", path.display())))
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
}
