//! What `dedup` and `overlap` share: the reference, and the places for documents and the report.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::Error;
use crate::cli::input;
use crate::cli::layout::DocumentArgs;
use crate::cli::output::{self, Closed};
use crate::cli::usage::if_invalid;
use crate::documents::Cleaner;

#[derive(clap::Args)]
pub struct Cleaning {
    /// Files and folders: of text, HTML, JSON, CSV, Parquet, Arrow or WET; - or none is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Reference documents, which are never written; may be repeated
    #[arg(long, value_name = "PATH")]
    pub against: Vec<PathBuf>,
    /// A text field of the reference, where it differs from the input's; may be repeated
    #[arg(long, value_name = "FIELD", requires = "against")]
    against_field: Vec<String>,
    /// Write what is kept: to one FILE, where - is standard output, or to a FOLDER/, file for file; for an input folder, a new name without an extension is a folder
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// As --output, for what is removed; a file that is there is added to, unless the input has all its records
    #[arg(long, value_name = "PATH")]
    removed: Option<PathBuf>,
    /// Write an HTML page for reviewing the run, with a sample of the matches side by side
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

impl Cleaning {
    pub fn cleaner(&self, layout: &DocumentArgs) -> Cleaner {
        let mut layout = layout.options();
        layout.against_fields.clone_from(&self.against_field);
        let mut cleaner = Cleaner::new(input::or_stdin(&self.paths), &layout);
        for path in &self.against {
            cleaner = cleaner.against(path);
        }
        if let Some(path) = &self.output {
            cleaner = cleaner.output(path);
        }
        if let Some(path) = &self.removed {
            cleaner = cleaner.removed(path);
        }
        if let Some(path) = &self.report {
            cleaner = cleaner.report(path);
        }
        cleaner
    }

    pub fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.output.iter().chain(&self.removed).chain(&self.report)
    }

    pub fn takes_stdout(&self) -> bool {
        self.outputs().any(|path| output::is_stdout(path))
    }
}

pub fn failed(error: Error) -> anyhow::Error {
    match error {
        Error::Io { cause, .. } if cause.kind() == ErrorKind::BrokenPipe => Closed.into(),
        error => if_invalid(error),
    }
}
