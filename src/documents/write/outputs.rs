//! All that a run writes, and whether it can without destroying an input or another output.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::destination::{Destination, check_writable, is_folder, is_in_place, refuse};
use super::sink::{Sink, resolve};
use crate::Result;
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Splitting, is_standard};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::Identity;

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
    /// Whether the kept documents replace an input.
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

impl Outputs {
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
        (layout, fields): (&DocumentOptions, &Fields),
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
                Some(own) if !own.is_named() && own.splitting == Splitting::Whole => {
                    input.splittings[own.number] = Splitting::Ignored
                }
                None if is_standard(path) || !is_held(path) => {}
                _ => return refuse(path, &format!("is an input, which {role} would replace")),
            }
            if !self.kept.as_deref().is_some_and(|kept| is_folder(kept) && path.starts_with(kept)) {
                check_writable(path)?;
            }
            claims.add(role, path)?;
        }
        if self.kept.is_some() || self.removed.is_some() {
            input.iter().try_for_each(|source| source?.copy_if_pipe())?;
        }
        let mut destination = |role, path: &Path| {
            if Sink::of(path) != Sink::File && position_in(input, path).is_some() {
                return refuse(path, "leads to an input, which would grow while it is read");
            }
            Destination::new(path, input, layout, fields, |file| {
                match !is_standard(file) && is_held(file) {
                    true => refuse(file, "is part of the reference, which is never written"),
                    false => claims.add(role, file),
                }
            })
        };
        let kept = self.kept.as_deref().map(|path| destination("the output", path)).transpose()?;
        let removed =
            self.removed.as_deref().map(|path| destination("the removed", path)).transpose()?;
        if let Some(removed) = &removed {
            check_apart(removed, kept.as_ref(), input)?;
        }
        let mut replaces_input = false;
        for (kept, source) in kept.iter().cycle().zip(input.with(Splitting::is_read)) {
            let source = source?;
            replaces_input |= is_in_place(&source, &kept.target(&source)?);
        }
        Ok(Destinations { kept, removed, is_in_place: replaces_input })
    }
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
    let inputs = HashSet::<Identity>::from_iter(
        input.iter().flatten().filter(|own| own.is_file()).flat_map(|own| Identity::of(&own.path)),
    );
    for source in input.with(Splitting::is_read) {
        let target = removed.target(&source?)?;
        if Identity::of(&target).is_some_and(|own| inputs.contains(&own)) {
            return refuse(&target, "is an input, which the removed would replace");
        }
    }
    Ok(())
}
