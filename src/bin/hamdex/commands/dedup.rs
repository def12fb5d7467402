use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::write::GzEncoder;
use hamdex::{AnyId, AnyIndex, AnySnapshot, IdKind, IdRef, Options, Width};

use super::clusters::{find_groups, print_groups};
use crate::args::{RecipeArgs, bits_parser};
use crate::documents::{Document, Documents, Layout, Piece};
use crate::output::{self, Style};
use crate::threshold::Threshold;
use crate::usage::usage;
use crate::{console, input, interrupt};

/// Finds a copy in which 5% of the words are replaced.
const DEFAULT_SIMILARITY: f64 = 0.94;

/// Group near-duplicate documents; needs no index
///
/// Prints group and id, in the order of the input. The default threshold is a similarity of 0.94.
/// A chain of near documents is one group.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex dedup pages/\n  hamdex dedup corpus.jsonl --output unique.jsonl\n  \
                        hamdex dedup --lines titles.txt --similarity 0.9"
)]
pub struct Dedup {
    /// Files, folders and JSON Lines corpora; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    threshold: Threshold,
    /// Instead of the groups, write the lines or records to FILE with only the first of each group;
    /// - is standard output
    #[arg(long, short, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096
    #[arg(long, default_value = "128", value_parser = bits_parser())]
    bits: Width,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: Layout,
}

impl Dedup {
    pub fn run(self, options: &Options) -> Result<()> {
        let mut documents =
            Documents::new(&self.paths, &self.layout, self.recipe.resolve(None)?, self.bits)?;
        documents.needs_features = true;
        if self.output.is_some() && documents.has_whole_files() {
            return Err(usage(
                "--output writes lines or records; pass --lines or --jsonl, or name .jsonl files",
            ));
        }
        let radius = self.threshold.or_similarity(DEFAULT_SIMILARITY).radius(self.bits)?;
        let mut copy = self.output.as_deref().map(Corpus::new).transpose()?;

        // The index knows a document by its position, so ids may repeat.
        let mut ids = Vec::new();
        let index = AnyIndex::temporary(std::env::temp_dir(), self.bits, IdKind::Number, options)?;
        let mut loader = index.load()?;
        for document in documents {
            let Document { id, fingerprint, piece, .. } = document?;
            if let (Some(copy), Piece::Line { bytes, .. }) = (&mut copy, piece) {
                copy.lines
                    .write_all(&bytes)
                    .context("cannot keep a temporary copy of the input")?;
            }
            fingerprint
                .map_or(Ok(()), |fingerprint| loader.push(ids.len() as u64, &fingerprint))?;
            ids.push(id);
        }
        let compared = loader.commit()?.read;
        let view = index.snapshot()?;
        let positions =
            |group: Vec<AnyId>| group.iter().filter_map(|id| IdRef::from(id).number()).collect();
        let groups: Vec<Vec<u64>> =
            find_groups(&view, radius)?.into_iter().map(positions).collect();

        let mut is_duplicate = vec![false; ids.len()];
        groups
            .iter()
            .flat_map(|group| &group[1..])
            .for_each(|&later| is_duplicate[later as usize] = true);
        match copy {
            Some(copy) => copy.write_without(&is_duplicate)?,
            None => {
                print_groups(&groups, |&position| (&ids[position as usize]).into(), self.style)?
            }
        }
        let duplicates =
            console::count(is_duplicate.iter().filter(|&&is| is).count() as u64, "duplicate");
        let (compared, count) =
            (console::count(compared, "document"), console::count(groups.len() as u64, "group"));
        console::note(format_args!("{compared}: {duplicates} in {count}"));
        warn_of_chains(&view, &groups, radius)?;
        if ids.len() == 1 {
            console::warn(
                "the input was one document; to compare its parts, pass --lines or --jsonl",
            );
        }
        Ok(())
    }
}

/// Texts made from one template can form chains whose ends have little in common.
fn warn_of_chains(view: &AnySnapshot, groups: &[Vec<u64>], radius: u32) -> Result<()> {
    let mut far = 0;
    for group in groups.iter().filter(|group| group.len() > 2) {
        let first = view.get(group[0])?;
        for &member in &group[1..] {
            let distance = first
                .iter()
                .flatten()
                .zip(view.get(member)?.unwrap_or_default())
                .map(|(a, b)| (a ^ b).count_ones())
                .sum::<u32>();
            far += u64::from(distance > radius + radius / 2);
        }
    }
    if far > 0 {
        console::warn(format_args!(
            "{} joined only through a chain of others, far from the first of the group; \
             a higher --similarity with --bits 256 breaks such chains",
            console::count(far, "document")
        ));
    }
    Ok(())
}

/// The input's lines, kept until it is known which to write. A pipe cannot be read twice.
struct Corpus<'a> {
    destination: &'a Path,
    folder: PathBuf,
    lines: BufWriter<File>,
}

impl<'a> Corpus<'a> {
    fn new(destination: &'a Path) -> Result<Self> {
        let is_file =
            !input::is_stdin(destination) && (destination.is_file() || !destination.exists());
        let folder = match std::path::absolute(destination)?.parent() {
            Some(parent) if is_file => parent.to_owned(),
            _ => std::env::temp_dir(),
        };
        let file = tempfile::tempfile_in(&folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { destination, folder, lines: BufWriter::new(file) })
    }

    fn write_without(self, is_duplicate: &[bool]) -> Result<()> {
        let mut lines = BufReader::new(self.lines.into_inner()?);
        lines.rewind()?;
        let copy = |out: &mut dyn Write| -> std::io::Result<()> {
            let mut out = BufWriter::with_capacity(64 << 10, out);
            for (line, _) in
                lines.split(b'\n').zip(is_duplicate).filter(|(line, is)| line.is_err() || !**is)
            {
                interrupt::check().map_err(std::io::Error::other)?;
                out.write_all(&line?)?;
                out.write_all(b"\n")?;
            }
            out.flush()
        };
        match self.destination {
            path if input::is_stdin(path) => copy(&mut output::Stdout).map_err(output::failed),
            path => replace_file(path, &self.folder, copy)
                .with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

/// Replaces a file in one step, so that it may be the input too.
fn replace_file(
    path: &Path,
    folder: &Path,
    write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    if path.exists() && !path.is_file() {
        return Ok(write(&mut File::create(path)?)?);
    }
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        let mut zipped = GzEncoder::new(&mut draft, flate2::Compression::default());
        write(&mut zipped)?;
        zipped.finish()?;
    } else {
        write(&mut draft)?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
