//! The flags that say how inputs divide into documents.

use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading documents")]
pub struct Layout {
    /// Take each line as a document
    #[arg(long, conflicts_with_all = ["jsonl", "text_field", "id_field"])]
    pub lines: bool,
    /// Take each line as a JSON record; implied by a name in .jsonl or .ndjson, and by the field flags
    #[arg(long)]
    pub jsonl: bool,
    /// The field of a record that holds its content; a.b reaches inside an object [default: text]
    #[arg(long, value_name = "FIELD")]
    pub text_field: Option<String>,
    /// The field of a record that holds its id [default: id]
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// In folders, read hidden files and folders too
    #[arg(long)]
    pub hidden: bool,
    /// Skip and report malformed records or rows, rather than fail
    #[arg(long)]
    pub skip_invalid: bool,
}
