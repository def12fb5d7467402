use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hamdex::Width;

use crate::args::{RecipeArgs, bits_parser};
use crate::documents::{fingerprint, read_file};
use crate::input;
use crate::output::{Cell, Rows, Style};
use crate::usage::usage;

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
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096
    #[arg(long, default_value = "64", value_parser = bits_parser())]
    bits: Width,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let recipe = self.recipe.resolve(None)?;
        let of = |path: &Path| -> Result<Vec<u8>> {
            let name = || input::name(path).display().to_string();
            fingerprint(recipe, self.bits, &read_file(path).with_context(name)?, true)
                .map_err(usage)?
                .with_context(name)
        };
        let (a, b) = (of(&self.a)?, of(&self.b)?);
        let distance: u32 = a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum();
        let similarity = Cell::Fraction(self.bits.estimated_similarity(distance));
        let mut rows = Rows::new(self.style);
        rows.print(&[("distance", distance.into()), ("similarity", similarity)])?;
        rows.flush()
    }
}
