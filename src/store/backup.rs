//! Copying one state, run for run, to a new file.

use std::path::Path;

use redb::backends::FileBackend;

use super::chain::Chain;
use super::database::Store;
use super::header::Header;
use super::packer::WRITE_BATCH;
use super::transaction::Transaction;
use super::view::View;
use crate::io::draft::{folder_of, publish_nameless, refuse_if_taken};
use crate::{Error, Result};

impl View {
    /// Tells `advance` how many runs each step has copied.
    pub fn copy_to(
        &self,
        path: &Path,
        cache_bytes: usize,
        advance: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        refuse_if_taken(path)?;
        let folder = folder_of(path);
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        // A private index must not get a public copy. Some file systems have no permissions to set.
        let _ = self.path().metadata().map(|original| file.set_permissions(original.permissions()));
        let synced = file.try_clone().map_err(|cause| Error::io(path, cause))?;
        let store = Store::on_backend(path, FileBackend::new(file), None, cache_bytes)?;
        let transaction = Transaction::begin(&store)?;
        for chain in Chain::all(&self.header) {
            let (mut copy, mut batch) = (transaction.open(chain)?, Vec::new());
            self.walk(chain, |run| {
                let is_last = run.next().is_none();
                batch.push(run.into_record());
                if is_last || batch.len() == WRITE_BATCH {
                    copy.replace(&[], &batch)?;
                    advance(batch.drain(..).len())?;
                }
                Ok(())
            })?;
        }
        transaction.commit(&Header { log: Default::default(), ..self.header.clone() })?;
        // Closing spares the copy's first reader a recovery.
        drop(store);
        synced.sync_all().map_err(|cause| Error::io(path, cause))?;
        publish_nameless(&synced, path)
    }
}
