//! Building one commit anew in another file.

use std::path::Path;

use crate::index::state::cursor::{convert, rebuild};
use crate::index::state::pinned::PinnedRevision;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::confirm;
use crate::segment::Builder;
use crate::store::{Header, Store};
use crate::support::draft::{folder_of, publish_nameless, refuse_if_taken};
use crate::support::progress::{Observer, Stage};
use crate::{Error, Result};

pub fn backup(state: &PinnedRevision, path: &Path, observer: Option<&Observer>) -> Result<()> {
    refuse_if_taken(path)?;
    let (folder, options, original) = (folder_of(path), &state.shared.options, state.header());
    let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
    // A private index must not get a public copy. Some file systems have no permissions to set.
    let _ =
        state.view.path().metadata().map(|original| file.set_permissions(original.permissions()));
    let synced = file.try_clone().map_err(|cause| Error::io(path, cause))?;

    let mut header =
        Header::new(original.width, original.tables, original.ids, original.recipe.clone());
    (header.highest_id, header.commit) = (original.highest_id, original.commit);
    (header.shape, header.has_data) = (original.shape.clone(), original.has_data);
    let store = Store::create_in(path, file, header.clone(), &options.settings())?;
    let resources = options.resources(folder, state.shared.free_memory());
    let builder = Builder::new(&header, Some(store.clone()), original.fingerprints, resources);
    let builder = builder.observed(observer, Stage::Writing);
    let members = match original.is_legacy() {
        true => convert(&state.view, builder)?,
        false => rebuild(state.members()?, builder)?,
    };
    confirm(&members)?;
    Revision { members, ..Revision::empty(header) }.publish(&store)?;
    // Closing spares the copy's first reader a recovery.
    drop(store);
    synced.sync_all().map_err(|cause| Error::io(path, cause))?;
    publish_nameless(&synced, path)
}
