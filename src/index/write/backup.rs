//! Building one commit anew in another file.

use std::path::Path;

use crate::index::state::cursor::{convert_legacy, rebuild};
use crate::index::state::pinned::PinnedRevision;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::confirm;
use crate::segment::Builder;
use crate::store::{Header, Store};
use crate::support::draft::{folder_of, publish_nameless, refuse_if_taken};
use crate::support::progress::{Observer, Stage};
use crate::{Error, Result};

/// Writes the copy to a nameless file, which gets its `path` once it is whole and synced.
pub fn backup(pinned: &PinnedRevision, path: &Path, observer: Option<&Observer>) -> Result<()> {
    refuse_if_taken(path)?;
    let folder = folder_of(path);
    let copy = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
    // A private index must not get a public copy. Some file systems have no permissions to set.
    if let Ok(metadata) = pinned.stored.path().metadata() {
        let _ = copy.set_permissions(metadata.permissions());
    }
    let second_handle = copy.try_clone().map_err(|cause| Error::io(path, cause))?;

    let options = &pinned.file.options;
    let original = pinned.header();
    let header = header_of_copy(original);
    let store = Store::create_in(path, copy, header.clone(), &options.settings())?;
    let resources = options.resources(folder, pinned.file.free_memory());
    let builder = Builder::new(&header, Some(store.clone()), original.fingerprints, resources);
    let builder = builder.observed(observer, Stage::Writing);
    let segments = if original.is_legacy() {
        convert_legacy(&pinned.stored, builder)?
    } else {
        rebuild(pinned.segments()?, builder)?
    };
    confirm(&segments)?;
    Revision { segments, ..Revision::empty(header) }.publish(&store)?;

    // Closing spares the copy's first reader a recovery.
    drop(store);
    second_handle.sync_all().map_err(|cause| Error::io(path, cause))?;
    publish_nameless(&second_handle, path)
}

/// The header of an empty index in the newest format, with the original's settings and history.
fn header_of_copy(original: &Header) -> Header {
    Header {
        highest_id: original.highest_id,
        commit: original.commit,
        shape: original.shape.clone(),
        has_data: original.has_data,
        ..Header::new(original.width, original.tables, original.ids, original.recipe.clone())
    }
}
