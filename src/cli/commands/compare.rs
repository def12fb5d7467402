//! `hamdex compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::Width;
use crate::cli::args::{RecipeArgs, bits_parser};
use crate::cli::output::{Cell, Printer, Style};
use crate::cli::usage::if_invalid;
use crate::cli::{console, input};
use crate::documents::{Corpus, DocumentOptions, Problem};
use crate::text::{By, Recipe, Shingles};

/// Print the distance and estimated similarity of two documents
///
/// More bits give a closer estimate. The exact Jaccard index, by which dedup decides, goes to standard
/// error; with --json, --by or --recipe shingles it is a third field. By exact, texts are equal or as far
/// apart as can be.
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
    /// The encoding of every file without a byte-order mark or a declared charset, such as latin1 or shift_jis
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
        let is_exact = self.recipe.is_exact()?;
        let recipe = if is_exact { Recipe::Shingles(3) } else { self.recipe.resolve(None)? };
        let width = self.bits.unwrap_or(recipe.default_width());
        let (by, ngram) =
            if is_exact { (By::Exact, 1) } else { recipe.shingles().unwrap_or((By::Words, 3)) };
        let options = DocumentOptions {
            encoding: self.encoding,
            html: self.html,
            keep_markup: matches!(by, By::Symbols | By::Exact),
            ..DocumentOptions::default()
        };
        let read = |path: &Path| -> Result<_> {
            let text = Corpus::read_file(path, &options).map_err(if_invalid)?;
            let set = Shingles::by(&text, by, ngram)?;
            let fingerprint = match is_exact {
                true => Some(Vec::new()).filter(|_| !set.is_empty()),
                false => recipe.features_fingerprint(&text, width).map_err(if_invalid)?,
            };
            let empty = || format!("{}: {}", input::name(path).display(), Problem::Empty);
            Ok((fingerprint.with_context(empty)?, set))
        };
        let (a, a_set) = read(&self.a)?;
        let (b, b_set) = read(&self.b)?;
        let jaccard = a_set.jaccard(&b_set);
        let distance: u32 = match is_exact && jaccard < 1.0 {
            true => width.bits(),
            false => a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum(),
        };
        let cells = [
            ("distance", distance.into()),
            ("similarity", Cell::Fraction(recipe.estimated_similarity(width, distance))),
            ("jaccard", Cell::Fraction(jaccard)),
        ];
        // Scripts read the two columns that a SimHash gives.
        let has_room = self.style.json || recipe.shingles().is_some();
        let mut printer = Printer::new(self.style);
        printer.print(&cells[..2 + usize::from(has_room)])?;
        printer.flush()?;
        if !has_room {
            console::note(format_args!("exact Jaccard index of word 3-grams: {jaccard:.3}"));
        }
        Ok(())
    }
}
