//! Rust's own documentation, as real pages from a few templates.

use std::path::PathBuf;

use hamdex::documents::{Corpus, DocumentOptions};

/// A folder of the toolchain's own pages, if it has them.
pub fn toolchain_docs(folder: &str) -> Option<PathBuf> {
    let root = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap();
    let root = PathBuf::from(String::from_utf8(root.stdout).unwrap().trim());
    let folder = root.join("share/doc/rust/html").join(folder);
    if !folder.is_dir() {
        println!("skipped: rustup component add rust-docs");
        return None;
    }
    Some(folder)
}

/// Their text. Only ASCII is left, whose words the proof splits as the recipe does.
pub fn pages(folder: &str) -> Option<Vec<String>> {
    let folder = toolchain_docs(folder)?;
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|end| end == "html"));
    let text = |file: walkdir::DirEntry| {
        Corpus::read_file(file.path(), &DocumentOptions::default()).unwrap()
    };
    Some(files.map(text).map(|text| text.replace(|c: char| !c.is_ascii(), " ")).collect())
}
