//! What an index's snapshots and writers have in common.

use std::sync::{Arc, Mutex};

use super::gate::Gate;
use super::options::Options;
use crate::Result;
use crate::cache::Cache;
use crate::load::{Resources, Touched};
use crate::mapping::Allowance;
use crate::parallel::lock;
use crate::store::{Header, Store, Transaction, View, folder_of};
use crate::tables::State;

pub struct Shared {
    pub store: Arc<Store>,
    pub options: Options,
    pub allowance: Arc<Allowance>,
    pub gate: Arc<Gate>,
    /// The newest cache and its commit. It holds no view, which would pin old pages.
    latest: Mutex<Option<(u64, Arc<Cache>)>>,
}

impl Shared {
    pub fn new(store: Arc<Store>, options: &Options) -> Arc<Self> {
        let (latest, gate) = Default::default();
        let allowance = Allowance::new(options.working_memory());
        Arc::new(Self { store, options: options.clone(), allowance, latest, gate })
    }

    /// The latest commit, with the cache that its other readers use.
    pub fn state(&self) -> Result<State> {
        // Held from the start, so that no older view can displace a newer one's cache.
        let mut latest = lock(&self.latest);
        let view = View::latest(&self.store)?;
        let cache = match &*latest {
            Some((commit, cache)) if *commit == view.header.commit => cache.clone(),
            _ => latest
                .insert((view.header.commit, Cache::new(&view.header, &self.allowance)))
                .1
                .clone(),
        };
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
