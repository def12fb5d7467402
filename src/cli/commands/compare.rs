use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hamdex::Width;
use hamdex::documents::{Corpus, DocumentOptions, Problem};
use hamdex::text::{Recipe, Shingles};

use crate::cli::args::{RecipeArgs, bits_parser};
use crate::cli::output::{Cell, Rows, Style};
use crate::cli::usage::if_invalid;
use crate::cli::{console, input};

/// Print the distance and estimated similarity of two documents
///
/// More bits give a closer estimate. The exact Jaccard index, by which dedup decides, goes to standard
/// error; with --json or --recipe shingles it is a third field.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex compare draft.txt final.txt --bits 256")]
pub struct Compare {
    /// One file
    a: PathBuf,
    /// The other
    b: PathBuf,
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096 [default: 64, or 768 for shingles]
    #[arg(long, value_parser = bits_parser())]
    bits: Option<Width>,
    /// The encoding of text that is neither UTF-8 nor marked, such as latin1 or shift_jis
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Take both as HTML, whatever their names and first bytes
    #[arg(long)]
    html: bool,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let recipe = self.recipe.resolve(None)?;
        let width = self.bits.unwrap_or(recipe.default_width());
        let ngram = if let Recipe::Shingles(ngram) = recipe { Some(ngram) } else { None };
        let mut options = DocumentOptions::default();
        (options.encoding, options.html) = (self.encoding, self.html);
        let read = |path: &Path| -> Result<_> {
            let text = Corpus::read_file(path, &options).map_err(if_invalid)?;
            let fingerprint = recipe.features_fingerprint(&text, width).map_err(if_invalid)?;
            let empty = || format!("{}: {}", input::name(path).display(), Problem::Empty);
            Ok((fingerprint.with_context(empty)?, Shingles::new(&text, ngram.unwrap_or(3))?))
        };
        let ((a, a_set), (b, b_set)) = (read(&self.a)?, read(&self.b)?);
        let distance: u32 = a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum();
        let jaccard = a_set.jaccard(&b_set);
        let cells = [
            ("distance", distance.into()),
            ("similarity", Cell::Fraction(recipe.estimated_similarity(width, distance))),
            ("jaccard", Cell::Fraction(jaccard)),
        ];
        // Scripts read the two columns that a SimHash gives.
        let has_room = self.style.json || ngram.is_some();
        let mut rows = Rows::new(self.style);
        rows.print(&cells[..2 + usize::from(has_room)])?;
        rows.flush()?;
        if !has_room {
            console::note(format_args!("exact Jaccard index of word 3-grams: {jaccard:.3}"));
        }
        Ok(())
    }
}
