use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hamdex::text::Recipe;
use hamdex::{AnyId, AnyIndex, AnyWriter, IdKind, IdRef, Options, Width};

use crate::args::{IdsName, RecipeArgs};
use crate::documents::{Layout, Lines, Problem, Skips, Splitting, fingerprint, warn_if_records};
use crate::output::{self, Stdout};
use crate::target::{Target, id_after};
use crate::threshold::{Threshold, pairs_among, warn_of_chance};
use crate::usage::usage;
use crate::{console, input};

/// How long lines wait for their commit while more keep coming, and when the input has paused.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
const PAUSED_INTERVAL: Duration = Duration::from_millis(100);

/// Pass on the lines that have no match in an index, and add them to it
///
/// Sees duplicates within the stream and across runs. Lines without text pass through. After a
/// crash a line may pass twice, but none is lost.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tail -f app.log | hamdex filter seen.hdx --radius 3 --keep 100000\n  \
                        hamdex filter seen.hdx --similarity 0.95 --text-field payload < events.jsonl"
)]
pub struct Filter {
    #[command(flatten)]
    target: Target,
    /// Files of lines or JSON Lines; - or none is standard input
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
        let recipe = self.recipe.resolve(info.as_ref())?;
        let width = self.target.width(info.as_ref())?.map_or_else(|| Width::new(64), Ok)?;
        recipe.fingerprint_bytes("", width).map_err(usage)?;
        self.target.write(width, ids, options.recipe(recipe), |index, _| self.filter(index, recipe))
    }

    fn filter(&self, index: &AnyIndex, recipe: Recipe) -> Result<()> {
        let mut gate = Gate::new(index, self.threshold.radius(index.width())?, self.keep)?;
        let mut skips = Skips::default();
        let outcome = input::or_stdin(&self.files)
            .iter()
            .try_for_each(|path| self.pass(path, recipe, &mut gate, &mut skips));
        // What has been passed on is recorded even if the input then failed.
        let committed = gate.commit();
        outcome.and(committed)?;
        skips.summarise("passed on unchecked");
        console::clear_progress();
        console::note(format_args!("kept {} of {}", gate.kept, console::count(gate.read, "line")));
        Ok(())
    }

    fn pass(&self, path: &Path, recipe: Recipe, gate: &mut Gate, skips: &mut Skips) -> Result<()> {
        let mut lines = Lines::open(path)?;
        let splitting = self.layout.splitting(path, true);
        while let Some(line) = lines.next_or_pause(|| gate.pause())? {
            if lines.number == 1 && splitting == Splitting::Whole {
                warn_if_records(&lines.name, &line);
            }
            let is_blank = line.trim_ascii().is_empty();
            let (id, text) =
                self.layout.read_line(&line, if is_blank { Splitting::Lines } else { splitting });
            let outcome = text.map_or_else(
                |problem| Ok(Err(problem)),
                |text| fingerprint(recipe, gate.index.width(), &text, true),
            )?;
            if let Err(problem) = &outcome
                && !matches!(problem, Problem::Empty)
            {
                skips.report(
                    "passed on unchecked",
                    format_args!("{}, line {}", lines.name, lines.number),
                    problem,
                );
            }
            gate.offer(&line, id, outcome.ok())?;
        }
        Ok(())
    }
}

/// Lets new lines through. A line is out before its commit, so a crash cannot lose it.
struct Gate<'a> {
    index: &'a AnyIndex,
    radius: u32,
    out: BufWriter<Stdout>,
    /// The open batch, and when it began.
    batch: Option<(AnyWriter, Instant)>,
    highest_id: Option<u64>,
    /// With `--keep`, its limit and the ids in the index, oldest first.
    window: Option<(u64, VecDeque<u64>)>,
    entries: u64,
    has_warned: bool,
    read: u64,
    kept: u64,
}

impl<'a> Gate<'a> {
    fn new(index: &'a AnyIndex, radius: u32, keep: Option<u64>) -> Result<Self> {
        let view = index.snapshot()?;
        let number = |(id, _): (AnyId, _)| IdRef::from(&id).number();
        let ids = || {
            view.iter()
                .filter_map(|entry| entry.map(number).transpose())
                .collect::<hamdex::Result<_>>()
        };
        let mut gate = Self {
            index,
            radius,
            out: output::stdout(),
            batch: None,
            highest_id: view.info().highest_id,
            window: keep.map(|keep| ids().map(|ids| (keep, ids))).transpose()?,
            entries: view.len(),
            has_warned: false,
            read: 0,
            kept: 0,
        };
        gate.forget_oldest()?;
        Ok(gate)
    }

    fn writer(&mut self) -> Result<&mut AnyWriter> {
        let batch = self
            .batch
            .take()
            .map_or_else(|| self.index.write().map(|tx| (tx, Instant::now())), Ok)?;
        Ok(&mut self.batch.insert(batch).0)
    }

    fn offer(
        &mut self,
        line: &[u8],
        id: Option<AnyId>,
        fingerprint: Option<Vec<u8>>,
    ) -> Result<()> {
        self.read += 1;
        if fingerprint.map_or(Ok(true), |fingerprint| self.admit(id, &fingerprint))? {
            self.kept += 1;
            // A line that did not get out must not be remembered.
            self.out.write_all(line).inspect_err(|_| self.batch = None).map_err(output::failed)?;
        }
        self.commit_after(BUSY_INTERVAL)
    }

    fn admit(&mut self, own_id: Option<AnyId>, fingerprint: &[u8]) -> Result<bool> {
        let text = match own_id {
            Some(id) if self.index.ids() == IdKind::Text => id.to_string(),
            _ => id_after(self.highest_id)?.to_string(),
        };
        let (id, radius) =
            (IdRef::parse(self.index.ids(), &text).context("the id is not a number")?, self.radius);
        if self.writer()?.insert_unless_near(id, fingerprint, radius)?.is_some() {
            return Ok(false);
        }
        self.highest_id = self.highest_id.max(id.number());
        self.entries += 1;
        if let Some((_, ids)) = &mut self.window {
            ids.extend(id.number());
        }
        self.forget_oldest().inspect_err(|_| self.batch = None)?;
        Ok(true)
    }

    fn forget_oldest(&mut self) -> Result<()> {
        while let Some((keep, ids)) = &mut self.window
            && ids.len() as u64 > *keep
            && let Some(oldest) = ids.pop_front()
        {
            self.writer()?.remove(oldest)?;
            self.entries -= 1;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<()> {
        self.out.flush().inspect_err(|_| self.batch = None).map_err(output::failed)?;
        self.commit_after(PAUSED_INTERVAL)
    }

    fn commit_after(&mut self, interval: Duration) -> Result<()> {
        let is_due = self.batch.as_ref().is_some_and(|(_, began)| began.elapsed() >= interval);
        if is_due { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let batch = self.batch.take();
        self.out.flush().map_err(output::failed)?;
        if let Some((writer, _)) = batch {
            output::sync_if_file().map_err(output::failed)?;
            writer.commit()?;
        }
        let comparisons =
            pairs_among(self.entries).max(self.read as f64 * self.entries as f64 / 2.0);
        self.has_warned =
            self.has_warned || warn_of_chance(self.index.width(), self.radius, comparisons);
        Ok(())
    }
}
