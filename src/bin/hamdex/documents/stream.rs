//! All documents of a command, in order, fingerprinted a batch at a time.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use hamdex::text::Recipe;
use hamdex::{AnyId, Width};
use rayon::prelude::*;

use super::record::fingerprint;
use super::walk::{Source, sources};
use super::{Layout, Lines, Problem, Skips, Splitting, read_file};
use crate::usage::usage;
use crate::{console, input, interrupt};

const BATCH_DOCUMENTS: usize = 512;
const BATCH_BYTES: usize = 16 << 20;

pub struct Document {
    pub id: AnyId,
    /// Whether the id is a number given for want of one.
    pub is_numbered: bool,
    /// `None` if it is skipped, which has been reported.
    pub fingerprint: Option<Vec<u8>>,
    pub piece: Piece,
}

impl Document {
    pub fn without_content(mut self) -> Self {
        if let Piece::Line { bytes, .. } = &mut self.piece {
            *bytes = Vec::new();
        }
        self
    }
}

/// Where a document is.
pub enum Piece {
    File(Source),
    Line { file: Arc<str>, number: u64, splitting: Splitting, bytes: Vec<u8> },
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(source) => input::name(&source.path).display().fmt(f),
            Self::Line { file, number, .. } => write!(f, "{file}, line {number}"),
        }
    }
}

type Read = (Option<AnyId>, Result<Vec<u8>, Problem>);

pub struct Documents {
    layout: Layout,
    recipe: Recipe,
    width: Width,
    /// Leave out text without features even if the recipe has a value for it.
    pub needs_features: bool,
    sources: std::vec::IntoIter<Source>,
    source_count: usize,
    lines: Option<(Lines, Splitting)>,
    batch: std::vec::IntoIter<(Piece, Read)>,
    next_number: u64,
    skips: Skips,
    has_fingerprints: bool,
    missing_field: Option<String>,
}

impl Documents {
    pub fn new(paths: &[PathBuf], layout: &Layout, recipe: Recipe, width: Width) -> Result<Self> {
        recipe.fingerprint_bytes("", width).map_err(usage)?;
        let mut skips = Skips::default();
        let sources = sources(paths, layout, &mut skips)?;
        Ok(Self {
            layout: layout.clone(),
            recipe,
            width,
            needs_features: false,
            source_count: sources.len(),
            sources: sources.into_iter(),
            lines: None,
            batch: Vec::new().into_iter(),
            next_number: 0,
            skips,
            has_fingerprints: false,
            missing_field: None,
        })
    }

    pub fn has_whole_files(&self) -> bool {
        self.sources.as_slice().iter().any(|source| source.splitting == Splitting::Whole)
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some((lines, splitting)) = &mut self.lines {
                match lines.next()? {
                    Some(bytes)
                        if *splitting == Splitting::Records && bytes.trim_ascii().is_empty() =>
                    {
                        continue;
                    }
                    Some(bytes) => {
                        let (file, number, splitting) =
                            (lines.name.clone(), lines.number, *splitting);
                        return Ok(Some(Piece::Line { file, number, splitting, bytes }));
                    }
                    None => self.lines = None,
                }
            }
            match self.sources.next() {
                Some(source) if source.splitting != Splitting::Whole => {
                    self.lines = Some((Lines::open(&source.path)?, source.splitting));
                }
                source => return Ok(source.map(Piece::File)),
            }
        }
    }

    fn read_batch(&mut self) -> Result<()> {
        if self.lines.is_none() && self.source_count > 1 {
            let done = self.source_count - self.sources.len();
            console::show_progress("reading files", done as u64, Some(self.source_count as u64));
        }
        let (mut pieces, mut size) = (Vec::new(), 0);
        while pieces.len() < BATCH_DOCUMENTS && size < BATCH_BYTES {
            let Some(piece) = self.next_piece()? else { break };
            size += if let Piece::Line { bytes, .. } = &piece { bytes.len() } else { 0 };
            pieces.push(piece);
        }
        let Self { ref layout, recipe, width, needs_features, .. } = *self;
        let read = |piece: Piece| {
            interrupt::check()?;
            let (id, text) = match &piece {
                Piece::Line { splitting, bytes, .. } => layout.read_line(bytes, *splitting),
                Piece::File(Source { path, .. }) => match path.to_str() {
                    Some(name) => (Some(AnyId::Text(name.into())), read_file(path).map(Into::into)),
                    None => (None, Err(Problem::Unreadable("its name is not UTF-8".into()))),
                },
            };
            let outcome = match text {
                Ok(text) => fingerprint(recipe, width, &text, needs_features)?,
                Err(problem) => Err(problem),
            };
            Ok((piece, (id, outcome)))
        };
        self.batch =
            pieces.into_par_iter().map(read).collect::<hamdex::Result<Vec<_>>>()?.into_iter();
        Ok(interrupt::check()?)
    }

    fn next_document(&mut self) -> Result<Option<Document>> {
        if self.batch.len() == 0 {
            self.read_batch()?;
        }
        let Some((piece, (id, outcome))) = self.batch.next() else {
            std::mem::take(&mut self.skips).summarise("skipped");
            if let Some(field) = self.missing_field.take().filter(|_| !self.has_fingerprints) {
                bail!("no record has a field {field:?}; name the right one with --text-field");
            }
            return Ok(None);
        };
        match (&outcome, &piece) {
            (Ok(_), _) => self.has_fingerprints = true,
            (Err(problem @ Problem::Malformed(_)), _) if !self.layout.skip_invalid => {
                bail!("{piece}: {problem}; mend it, or pass --skip-invalid");
            }
            (Err(problem @ Problem::TooLarge), Piece::File(source))
                if source.is_named && self.source_count == 1 =>
            {
                bail!("{piece}: {problem}; split it, or pass --lines");
            }
            (Err(problem), _) => self.skips.report("skipped", &piece, problem),
        }
        if let Err(Problem::NoField(field)) = &outcome {
            self.missing_field = Some(field.clone());
        }
        let is_numbered = id.is_none();
        let id = id.unwrap_or(AnyId::Number(self.next_number));
        self.next_number += u64::from(is_numbered);
        Ok(Some(Document { id, is_numbered, fingerprint: outcome.ok(), piece }))
    }
}

impl Iterator for Documents {
    type Item = Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_document().transpose()
    }
}
