//! All that a run writes, and whether it can without destroying an input or another output.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::destination::{Destination, check_writable, is_folder, is_in_place, refuse};
use super::sink::{Sink, resolve};
use super::{audit, names};
use crate::Result;
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Counter, Source, Splitting, is_standard};
use crate::documents::read::sources::Sources;
use crate::documents::read::splitting::Divider;
use crate::documents::read::walk::Identity;
use crate::documents::review::PAGE_START;

/// More than a row of an audit takes, with its two ids and two places.
const ROW_BYTES: u64 = 1 << 16;
const REMOVED_OVER_INPUT: &str =
    "is an input, which the removed would replace; give them a place outside the input";

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub kept: Option<PathBuf>,
    pub removed: Option<PathBuf>,
    /// With whether it is JSON Lines.
    pub audit: Option<(PathBuf, bool)>,
    pub report: Option<PathBuf>,
}

/// Where the documents go.
pub struct Destinations {
    pub kept: Option<Destination>,
    pub removed: Option<Destination>,
    /// Whether the kept lines or records replace an input.
    pub is_in_place: bool,
}

/// The files that are spoken for, each with what it is named as.
#[derive(Default)]
struct Claims(Vec<(&'static str, HashSet<u128>)>);

impl Claims {
    fn add(&mut self, role: &'static str, path: &Path) -> Result<()> {
        let resolved = match Sink::of(path) {
            Sink::File => resolve(path).unwrap_or_else(|_| path.into()),
            _ if is_standard(path) => path.into(),
            _ => return Ok(()),
        };
        let hash = xxh3_128(resolved.as_os_str().as_encoded_bytes());
        if self.0.last().is_none_or(|last| last.0 != role) {
            self.0.push((role, HashSet::new()));
        }
        if let Some((other, _)) = self.0.iter().find(|own| own.0 != role && own.1.contains(&hash)) {
            return refuse(path, &format!("is named for both {role} and {other}"));
        }
        self.0.last_mut().into_iter().for_each(|last| _ = last.1.insert(hash));
        Ok(())
    }
}

fn position_in(input: &Sources, path: &Path) -> Option<usize> {
    let wanted = Some(Sink::regular_file_behind(path)?);
    input.iter().position(|own| own.is_ok_and(|own| Identity::of(&own.path) == wanted))
}

/// Whether `file` is empty, or an audit or a report.
fn is_earlier_account(file: &Source) -> bool {
    let mut start = Vec::new();
    let opened = file.open(&Counter::default());
    let read = opened.and_then(|(input, _)| input.take(ROW_BYTES).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_ok()
        && (start.starts_with(PAGE_START) || start.lines().next().is_none_or(audit::is_row))
}

impl Outputs {
    /// A new name without an extension means a folder where the input is one.
    pub fn for_inputs(&self, inputs: &[PathBuf]) -> Self {
        let mut outputs = self.clone();
        if inputs.iter().any(|input| input.is_dir()) {
            for path in outputs.kept.iter_mut().chain(&mut outputs.removed) {
                if Sink::of(path) == Sink::File && !path.exists() && !names::has_extension(path) {
                    path.push("");
                }
            }
        }
        outputs
    }

    /// Those that say what was removed.
    fn accounts(&self) -> impl Iterator<Item = &Path> {
        let audit = self.audit.iter().map(|(path, _)| path);
        audit.chain(&self.report).chain(&self.removed).map(PathBuf::as_path)
    }

    /// The first of those that is on a disk.
    pub fn record_of_removals(&self) -> Option<&Path> {
        self.accounts().find(|path| Sink::of(path) == Sink::File)
    }

    /// The outputs that are regular files, or will be.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let all = self.accounts().chain(self.kept.as_deref());
        all.filter(|path| Sink::of(path) == Sink::File && !is_folder(path))
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.kept.iter().chain(&self.removed).map(|own| &**own).filter(|path| is_folder(path))
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_none()
            && self.removed.is_none()
            && self.audit.is_none()
            && self.report.is_none()
    }

    /// `is_held` tells the files of the reference.
    pub fn check(
        &self,
        index: Option<&Path>,
        layout: &DocumentOptions,
        fields: &Arc<Fields>,
        input: &mut Sources,
        is_held: impl Fn(&Path) -> bool,
    ) -> Result<Destinations> {
        let mut claims = Claims::default();
        index.map_or(Ok(()), |index| claims.add("the index", index))?;
        let audit = self.audit.as_ref().map(|(path, _)| ("the audit", &**path));
        for (role, path) in
            audit.into_iter().chain(self.report.as_deref().map(|path| ("the report", path)))
        {
            match position_in(input, path).map(|number| input.get(number)).transpose()? {
                // In a folder, what an earlier run has written is no document.
                Some(file) if !file.is_named() && is_earlier_account(&file) => {
                    input.splittings[file.number] = Splitting::Ignored
                }
                None if is_standard(path) || !is_held(path) => {}
                _ => return refuse(path, &format!("is an input, which {role} would replace")),
            }
            claims.add(role, path)?;
            let divider = Divider::new(layout, fields);
            if Source::existing(path, Splitting::Whole)
                .filter(|_| Sink::of(path) == Sink::File)
                .is_some_and(|file| divider.shows_records(&file) && !is_earlier_account(&file))
            {
                return refuse(path, &format!("holds records, which {role} would replace"));
            }
            if !self.kept.as_deref().is_some_and(|kept| is_folder(kept) && path.starts_with(kept)) {
                check_writable(path)?;
            }
            names::check(path, None)?;
        }
        if self.kept.is_some() || self.removed.is_some() {
            input.iter().try_for_each(|source| source?.copy_if_pipe())?;
        }
        let mut destination = |role, path: &Path| {
            if Sink::of(path) != Sink::File && position_in(input, path).is_some() {
                return refuse(path, "leads to an input, which would grow while it is read");
            }
            Destination::new(path, input, fields, |file| {
                match !is_standard(file) && is_held(file) {
                    true => refuse(file, "is part of the reference, which is never written"),
                    false => claims.add(role, file),
                }
            })
        };
        let kept = self.kept.as_deref().map(|path| destination("the output", path)).transpose()?;
        if let Some(path) =
            self.removed.as_deref().filter(|path| position_in(input, path).is_some())
        {
            return refuse(path, REMOVED_OVER_INPUT);
        }
        let removed =
            self.removed.as_deref().map(|path| destination("the removed", path)).transpose()?;
        if let Some(removed) = &removed {
            check_apart(removed, kept.as_ref(), input)?;
        }
        let is_in_place = kept.as_ref().map_or(Ok(false), |kept| replaces_input(kept, input))?;
        let is_removed_stored =
            removed.as_ref().is_some_and(|own| Sink::of(&own.path) == Sink::File);
        if let Some(kept) =
            kept.as_ref().filter(|_| is_in_place && index.is_some() && !is_removed_stored)
        {
            return refuse(
                &kept.path,
                "would be cleaned in place against earlier runs, where a record can pass for a duplicate \
                 of itself; name a file or folder for the removed with `Cleaner::removed`, or a new output",
            );
        }
        Ok(Destinations { kept, removed, is_in_place })
    }
}

fn identities_of(input: &Sources) -> HashSet<Identity> {
    let files = input.iter().flatten().filter(|source| source.is_file());
    files.flat_map(|source| Identity::of(&source.path)).collect()
}

/// Whether lines or records are cleaned in place. One file of a folder must not take another's place.
fn replaces_input(kept: &Destination, input: &Sources) -> Result<bool> {
    let inputs = LazyCell::new(|| identities_of(input));
    let mut is_replacing = false;
    for source in input.with(Splitting::is_read) {
        let source = source?;
        let target = kept.target(&source)?;
        if is_in_place(&source, &target) {
            is_replacing |= source.splitting.has_many_documents();
        } else if kept.is_folder && Identity::of(&target).is_some_and(|file| inputs.contains(&file))
        {
            return refuse(&target, &format!("is an input, which {} would replace", source.place));
        }
    }
    Ok(is_replacing)
}

fn check_apart(removed: &Destination, kept: Option<&Destination>, input: &Sources) -> Result<()> {
    let resolved = |own: &Destination| resolve(&own.path).unwrap_or_else(|_| own.path.clone());
    if let Some(kept) = kept
        && (resolved(kept).starts_with(resolved(removed))
            || !kept.path.exists() && resolved(removed).starts_with(resolved(kept)))
        && Sink::of(&kept.path) == Sink::File
    {
        return refuse(
            &removed.path,
            "and the output lie within each other; give the removed a place of their own",
        );
    }
    let inputs = identities_of(input);
    for source in input.with(Splitting::is_read) {
        let target = removed.target(&source?)?;
        if Identity::of(&target).is_some_and(|own| inputs.contains(&own)) {
            return refuse(&target, REMOVED_OVER_INPUT);
        }
    }
    Ok(())
}
