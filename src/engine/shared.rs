//! What an index's snapshots and writers have in common.

use std::sync::{Arc, Mutex};

use super::gate::Gate;
use super::options::Options;
use crate::Result;
use crate::cache::{Budget, Cache};
use crate::io::draft::folder_of;
use crate::spill::{Resources, Touched};
use crate::store::{Header, Store, Transaction, View};
use crate::tables::State;
use crate::work::parallel::lock;

pub struct Shared {
    pub store: Arc<Store>,
    pub options: Options,
    pub budget: Budget,
    pub gate: Arc<Gate>,
    /// The newest cache and its commit. It holds no view, which would pin old pages.
    latest: Mutex<Option<(Header, Arc<Cache>)>>,
}

impl Shared {
    pub fn new(store: Arc<Store>, options: &Options) -> Arc<Self> {
        let (latest, gate) = Default::default();
        let budget = options
            .shared_cache
            .clone()
            .map_or_else(|| Budget::own(options.working_memory()), Budget::Shared);
        Arc::new(Self { store, options: options.clone(), budget, latest, gate })
    }

    /// The latest commit, with the cache that its other readers use.
    pub fn state(&self) -> Result<State> {
        // Held from the start, so that no older view can displace a newer one's cache.
        let mut latest = lock(&self.latest);
        let view = View::latest(&self.store)?;
        if let Some((_, cache)) = latest.as_ref().filter(|(header, _)| *header == view.header) {
            return Ok(State::new(view, cache.clone()));
        }
        // The log is only a shortcut, so one that cannot be read is none.
        let carried = match latest.take() {
            Some((header, cache)) => view
                .touched_since(&header)
                .unwrap_or(None)
                .and_then(|touched| cache.after(&touched)),
            None => None,
        };
        let cache = carried.map_or_else(|| Cache::new(&view, &self.budget), Ok)?;
        *latest = Some((view.header.clone(), cache.clone()));
        Ok(State::new(view, cache))
    }

    /// Frees the cache's memory, as far as no snapshot holds it.
    pub fn drop_cache(&self) {
        *lock(&self.latest) = None;
    }

    pub fn resources(&self) -> Resources {
        Resources {
            memory: self.options.working_memory(),
            threads: self.options.thread_count(),
            folder: folder_of(self.store.path()).into(),
            observer: self.options.observer.clone(),
        }
    }

    /// Commits the changes to the `touched` entries, and returns the header as it was written.
    /// If nothing has changed, nothing is.
    pub fn commit(
        &self,
        transaction: Transaction,
        mut header: Header,
        touched: &Touched,
    ) -> Result<Header> {
        header.recipe = header.recipe.or_else(|| self.options.recipe.clone());
        if touched.as_ref().is_some_and(Vec::is_empty)
            && header == View::latest(&self.store)?.header
        {
            return Ok(header);
        }
        header.commit += 1;
        transaction.log(&mut header, touched.as_deref())?;
        transaction.commit(&header)?;
        Ok(header)
    }

    /// Passes a writer's cache, in which the `touched` entries are outdated, to its commit's readers.
    pub fn hand_over(&self, header: Header, cache: Arc<Cache>, touched: &Touched) {
        let mut latest = lock(&self.latest);
        // Letting go first spares a copy when no snapshot shares the cache.
        *latest = None;
        *latest = touched.as_ref().and_then(|touched| Some((header, cache.after(touched)?)));
    }
}
