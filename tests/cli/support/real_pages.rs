//! Rust's own documentation, as real pages from a few templates.

use std::path::PathBuf;

use hamdex::text::visible_text;

/// A folder of the toolchain's pages.
pub fn toolchain_docs(folder: &str) -> PathBuf {
    let root = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap();
    let root = PathBuf::from(String::from_utf8(root.stdout).unwrap().trim());
    let folder = root.join("share/doc/rust/html").join(folder);
    assert!(folder.is_dir(), "{folder:?} is missing; run `rustup component add rust-docs`");
    folder
}

/// Their text. Only ASCII is left, whose words the proof splits as the recipe does.
pub fn pages(folder: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(toolchain_docs(folder)).sort_by_file_name();
    let paths = files.into_iter().map(|file| file.unwrap().into_path());
    let text = |path: PathBuf| {
        let page = std::fs::read_to_string(path).unwrap();
        visible_text(&page).replace(|c: char| !c.is_ascii(), " ")
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == "html")).map(text).collect()
}
