use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hamdex::{Fingerprint, estimated_similarity};

use crate::args::{RecipeArgs, bits_parser, usage};
use crate::documents::{fingerprint, read_file};
use crate::input;
use crate::output::{Cell, Rows, Style};
use crate::typed::with_width;

/// Print the distance and estimated similarity of two documents
///
/// More bits give a closer estimate.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex compare draft.txt final.txt --bits 256")]
pub struct Compare {
    /// One file
    a: PathBuf,
    /// The other
    b: PathBuf,
    /// The width of the fingerprints
    #[arg(long, default_value = "64", value_parser = bits_parser())]
    bits: u32,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        with_width!(self.bits, F => self.compare::<F>())
    }

    fn compare<F: Fingerprint>(&self) -> Result<()> {
        let recipe = self.recipe.resolve(None)?;
        let of = |path: &Path| -> Result<F> {
            let name = || input::name(path).display().to_string();
            fingerprint(recipe, &read_file(path).with_context(name)?, true)
                .map_err(usage)?
                .with_context(name)
        };
        let distance = of(&self.a)?.distance(of(&self.b)?);
        let similarity = Cell::Fraction(estimated_similarity::<F>(distance));
        let mut rows = Rows::new(self.style);
        rows.print(&[("distance", distance.into()), ("similarity", similarity)])?;
        rows.flush()
    }
}
