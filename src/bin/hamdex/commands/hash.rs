use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use hamdex::Width;
use hamdex::formats::{AnyWriter, Format, Notation};

use crate::args::{RecipeArgs, bits_parser};
use crate::documents::{Document, Documents, Layout};
use crate::output::{self, Style};

/// Print the fingerprints of documents
///
/// Prints id and fingerprint, in a form that load reads.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex hash pages/\n  hamdex hash corpus.jsonl --text-field body --bits 128"
)]
pub struct Hash {
    /// Files, folders and JSON Lines corpora; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096
    #[arg(long, default_value = "64", value_parser = bits_parser())]
    bits: Width,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: Layout,
}

impl Hash {
    pub fn run(self) -> Result<()> {
        let format = if self.style.json { Format::JsonLines } else { Format::Delimited };
        let mut out = output::stdout();
        let mut writer = AnyWriter::new(&mut out, self.bits, format, Notation::Hex, 0)
            .map_err(output::failed)?;
        for document in
            Documents::new(&self.paths, &self.layout, self.recipe.resolve(None)?, self.bits)?
        {
            let Document { id, fingerprint: Some(fingerprint), .. } = document? else { continue };
            writer.write(&id, &fingerprint).map_err(output::failed)?;
        }
        out.flush().map_err(output::failed)
    }
}
