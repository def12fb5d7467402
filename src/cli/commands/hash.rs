//! `hamdex hash`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::args::{RecipeArgs, bits_parser};
use crate::cli::layout::{DocumentArgs, describe, fingerprints};
use crate::cli::output::{self, Style};
use crate::documents::Document;
use crate::formats::{Format, Notation, RowWriter};
use crate::{Options, Width};

/// Print the fingerprints of documents
///
/// Prints id and fingerprint, in a form that load reads.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex hash pages/\n  hamdex hash corpus.jsonl --text-field body --bits 128"
)]
pub struct Hash {
    /// Files and folders: of text, HTML, JSON, CSV, Parquet, Arrow or WET; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096 [default: 64, or 768 for shingles]
    #[arg(long, value_parser = bits_parser())]
    bits: Option<Width>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: DocumentArgs,
}

impl Hash {
    pub fn run(self, options: &Options) -> Result<()> {
        let recipe = self.recipe.resolve(None)?;
        let width = self.bits.unwrap_or(recipe.default_width());
        let format = if self.style.json { Format::JsonLines } else { Format::Delimited };
        let mut out = output::stdout();
        let mut writer =
            RowWriter::new(&mut out, width, format, Notation::Hex, 0).map_err(output::failed)?;
        let mut documents =
            fingerprints(self.layout.open(&self.paths, None)?, recipe, width, options)?;
        for document in &mut documents {
            let Document { id, result: Some(fingerprint), .. } = document? else { continue };
            writer.write(&id, &fingerprint).map_err(output::failed)?;
        }
        out.flush().map_err(output::failed)?;
        describe("input", documents.census());
        Ok(())
    }
}
