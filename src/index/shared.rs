//! What an index's snapshots and writers have in common, whatever its types.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::Options;
use crate::cache::{Cache, Tables};
use crate::load::{Resources, Touched};
use crate::mapping::Allowance;
use crate::parallel::lock;
use crate::progress::Observer;
use crate::store::{Header, Store, Transaction, folder_of};
use crate::{Error, Result};

pub struct Shared {
    pub store: Arc<Store>,
    pub options: Options,
    pub allowance: Arc<Allowance>,
    /// The newest cache and its commit. It holds no view, which would pin old pages.
    latest: Mutex<Option<(u64, Arc<Cache>)>>,
    write_gate: Mutex<()>,
    writing_thread: Mutex<Option<ThreadId>>,
}

/// The right to write. It cannot leave its thread, which makes nesting detectable.
pub struct WriteTurn<'a> {
    shared: &'a Shared,
    _gate: MutexGuard<'a, ()>,
}

impl Drop for WriteTurn<'_> {
    fn drop(&mut self) {
        *lock(&self.shared.writing_thread) = None;
    }
}

impl Shared {
    pub fn new(store: Arc<Store>, options: &Options) -> Arc<Self> {
        let (latest, write_gate, writing_thread) = Default::default();
        let allowance = Allowance::new(options.working_memory());
        Arc::new(Self {
            store,
            options: options.clone(),
            allowance,
            latest,
            write_gate,
            writing_thread,
        })
    }

    /// The latest commit, with the cache that its other readers use.
    pub fn tables(&self) -> Result<Tables> {
        // Held from the start, so that no older view can displace a newer one's cache.
        let mut latest = lock(&self.latest);
        let view = self.store.read()?;
        let cache = match &*latest {
            Some((commit, cache)) if *commit == view.header.commit => cache.clone(),
            _ => latest
                .insert((view.header.commit, Cache::new(&view.header, &self.allowance)))
                .1
                .clone(),
        };
        Ok(Tables::new(view, cache))
    }

    /// Frees the cache's memory, as far as no snapshot holds it.
    pub fn drop_cache(&self) {
        *lock(&self.latest) = None;
    }

    /// Waits for other threads' writes to end.
    pub fn take_turn(&self) -> Result<WriteTurn<'_>> {
        let current = Some(thread::current().id());
        if *lock(&self.writing_thread) == current {
            return Err(Error::NestedWrite);
        }
        let gate = lock(&self.write_gate);
        *lock(&self.writing_thread) = current;
        Ok(WriteTurn { shared: self, _gate: gate })
    }

    pub fn resources(&self, observer: Option<Observer>) -> Resources {
        let (memory, threads) = (self.options.working_memory(), self.options.thread_count());
        Resources { memory, threads, folder: folder_of(self.store.path()).to_owned(), observer }
    }

    /// Commits. `cache` is that of the state before the `touched` entries changed.
    pub fn commit(
        &self,
        transaction: Transaction,
        mut header: Header,
        cache: Option<Arc<Cache>>,
        touched: &Touched,
    ) -> Result<()> {
        header.commit += 1;
        header.recipe = header.recipe.or_else(|| self.options.recipe.clone());
        transaction.commit(&header)?;
        let mut latest = lock(&self.latest);
        // Letting go first spares a copy when no snapshot shares the cache.
        *latest = None;
        if let (Some(cache), Some(touched)) = (cache, touched) {
            *latest = cache.after(touched).map(|cache| (header.commit, cache));
        }
        Ok(())
    }
}
