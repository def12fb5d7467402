use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use hamdex::Fingerprint;
use hamdex::formats::{Format, Notation, Writer};

use crate::args::{RecipeArgs, bits_parser};
use crate::documents::{Document, DocumentId, Documents, Layout};
use crate::output::{self, Style};
use crate::typed::with_width;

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
    /// The width of the fingerprints
    #[arg(long, default_value = "64", value_parser = bits_parser())]
    bits: u32,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: Layout,
}

impl Hash {
    pub fn run(self) -> Result<()> {
        with_width!(self.bits, F => self.hash::<F>())
    }

    fn hash<F: Fingerprint>(&self) -> Result<()> {
        let format = if self.style.json { Format::JsonLines } else { Format::Delimited };
        let mut out = output::stdout();
        let mut writer = Writer::new(&mut out, format, Notation::Hex, 0).map_err(output::failed)?;
        for document in Documents::<F>::new(&self.paths, &self.layout, self.recipe.resolve(None)?)?
        {
            let Document { id, fingerprint: Some(fingerprint), .. } = document? else { continue };
            let written = match id {
                DocumentId::Number(id) => writer.write(&id, fingerprint),
                DocumentId::Text(id) => writer.write(&id, fingerprint),
            };
            written.map_err(output::failed)?;
        }
        out.flush().map_err(output::failed)
    }
}
