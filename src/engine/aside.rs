//! Segments that serve one process's searches, and are no part of the file.

use std::sync::Arc;

use super::member::Member;
use super::options::Options;
use crate::Result;
use crate::segment::Builder;
use crate::spill::Resources;
use crate::store::{Header, LegacyCursor, Store, View};

/// Where to build so many `bytes`: in memory if they fit in half of `memory`, and else in a file in
/// the system's temporary folder. Also returns what the building may use.
pub fn place_for(
    header: &Header,
    bytes: u64,
    memory: usize,
    options: &Options,
) -> Result<(Option<Arc<Store>>, Resources)> {
    let mut resources = options.resources(&std::env::temp_dir(), memory);
    if bytes <= memory as u64 / 2 {
        resources.memory -= bytes as usize;
        return Ok((None, resources));
    }
    let empty = Header::new(header.width, header.tables, header.ids, None);
    Ok((Some(Store::temporary(&resources.folder, empty, options.settings())?), resources))
}

/// The entries of an older file as segments.
pub fn convert(view: &View, mut builder: Builder) -> Result<Vec<Member>> {
    let mut entries = LegacyCursor::new(view)?;
    while let Some((id, fingerprint)) = entries.next(view)? {
        builder.push(id, fingerprint)?;
    }
    Member::built_by(builder)
}
