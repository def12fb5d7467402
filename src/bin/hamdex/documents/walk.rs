//! From the paths that the user named to the files that they stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result};
use ignore::{WalkBuilder, WalkState};

use super::{Layout, Problem, Skips, Splitting};
use crate::{input, interrupt};

pub struct Source {
    pub path: PathBuf,
    pub splitting: Splitting,
    /// Whether the user named it, rather than its folder.
    pub is_named: bool,
}

/// In the order given, each folder's files sorted by path, and each path once.
pub fn sources(paths: &[PathBuf], layout: &Layout, skips: &mut Skips) -> Result<Vec<Source>> {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for path in input::or_stdin(paths) {
        let is_folder = !input::is_stdin(&path)
            && path.metadata().with_context(|| format!("cannot open {}", path.display()))?.is_dir();
        for path in if is_folder { files_in(&path, layout, skips) } else { vec![path] } {
            if seen.insert(std::path::absolute(&path).unwrap_or_else(|_| path.clone())) {
                sources.push(Source {
                    splitting: layout.splitting(&path, !is_folder),
                    path,
                    is_named: !is_folder,
                });
            }
        }
    }
    Ok(sources)
}

/// Links are not followed, since a link and its target are one file, not duplicates.
fn files_in(folder: &Path, layout: &Layout, skips: &mut Skips) -> Vec<PathBuf> {
    let (sender, found) = mpsc::channel();
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(!layout.hidden).threads(rayon::current_num_threads());
    walk.build_parallel().run(|| {
        let sender = sender.clone();
        Box::new(move |entry| match sender.send(entry) {
            Ok(()) if !interrupt::is_raised() => WalkState::Continue,
            _ => WalkState::Quit,
        })
    });
    let mut files = Vec::new();
    for entry in found.try_iter() {
        match entry {
            Ok(entry)
                if entry.path().is_dir() && !entry.path_is_symlink() || entry.depth() == 0 => {}
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                files.push(entry.into_path())
            }
            Ok(entry) => {
                let problem = Problem::Unreadable("a link or a special file".into());
                skips.report("skipped", entry.path().display(), &problem);
            }
            Err(error) => skips.report(
                "skipped part of",
                folder.display(),
                &Problem::Unreadable(error.to_string()),
            ),
        }
    }
    files.sort_unstable();
    files
}
