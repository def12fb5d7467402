//! The handle of a bulk load.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;

use super::snapshot::Snapshot;
use super::write::load::{Load, LoadSummary};
use crate::fingerprint::bits::{Argument, Bits};
use crate::patch::{Patch, PatchBuf};
use crate::{Id, Item, Result};

/// A bulk load in progress, from [`Index::load`](crate::Index::load). Entries may come in any
/// order. An id that is present keeps the attributes and the data that are not given, and the commit fails
/// if a new one lacks an attribute. Of rows that repeat an id, the later ones win. In a
/// [multi](crate::Options::multi) index it gets the fingerprints of all, which must agree on their
/// attributes, and on data if several have some.
///
/// ```
/// use hamdex::{Index, Item, Options};
///
/// # let folder = std::env::temp_dir();
/// let old = Index::<u64>::temporary(&folder, &Options::new())?;
/// old.insert(7, 0xff00)?;
///
/// let index = Index::<u64>::temporary(&folder, &Options::new())?;
/// let mut loader = index.load()?;
/// loader.refuse_conflicts();
/// loader.push_index(&old.snapshot()?)?;
/// let number = loader.number_rows(std::num::NonZeroU64::MIN)?;
/// assert_eq!(number, 8);
/// loader.push(number, 0xff01)?;
/// loader.push_item(9, &Item::new([0xff02]).data("the last"))?;
/// assert_eq!(loader.commit()?.added, 3);
/// # Ok::<(), hamdex::Error>(())
/// ```
#[must_use = "the entries are discarded unless the loader is committed"]
pub struct Loader<F: Bits, I: Id = u64> {
    pub(crate) load: Load,
    /// For converting an item.
    room: PatchBuf,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Bits, I: Id> Loader<F, I> {
    pub(super) fn new(load: Load) -> Self {
        Self { load, room: PatchBuf::default(), types: PhantomData }
    }

    /// Makes the commit fail if an id gets different fingerprints, of which all but the last would be
    /// lost. It changes nothing for a [multi](crate::Options::multi) index. Call it before any is pushed.
    pub fn refuse_conflicts(&mut self) {
        self.load.refuse_conflicts();
    }

    /// Makes the load add to the fingerprints that its ids have, and not replace them. The index must be
    /// [multi](crate::Options::multi).
    pub fn append(&mut self) -> Result<()> {
        self.load.append()
    }

    /// Gives all that is pushed from now on this value of an attribute, in place of any that it brings.
    ///
    /// An index's attributes are fixed, so this is the way to a further one:
    ///
    /// ```
    /// # use hamdex::{Index, Options};
    /// # let folder = std::env::temp_dir();
    /// # let old = Index::<u64>::temporary(&folder, &Options::new())?;
    /// # old.insert(7, 0xff00)?;
    /// let new = Index::<u64>::temporary(&folder, &Options::new().attributes(["state"]))?;
    /// let mut loader = new.load()?;
    /// loader.attribute("state", 1)?;
    /// loader.push_index(&old.snapshot()?)?;
    /// loader.commit()?;
    /// assert_eq!(new.snapshot()?.attribute(7, "state")?, Some(1));
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn attribute(&mut self, name: &str, value: i64) -> Result<()> {
        self.load.set_constant(name, value)
    }

    /// Adds one fingerprint.
    #[inline]
    pub fn push(&mut self, id: I::Ref<'_>, fingerprint: F::Ref<'_>) -> Result<()> {
        let width = self.load.header().width;
        fingerprint.as_words(width, |words| self.load.push(id.into(), Patch::bare(words), None))
    }

    /// Adds one item.
    pub fn push_item(&mut self, id: I::Ref<'_>, item: &Item<F>) -> Result<()> {
        let patch = self.load.file().patch_of(item, &mut self.room)?;
        self.load.push(id.into(), patch, None)
    }

    /// Adds the items of another index, whose attributes this one must have.
    ///
    /// If both record a recipe it must be the same. An empty index takes the other's, and any index
    /// takes its [highest id](crate::Info::highest_id) if that is higher.
    pub fn push_index(&mut self, other: &Snapshot<F, I>) -> Result<()> {
        self.load.push_index(&other.reader.pinned)
    }

    /// Gives out `count` numbers after the [highest id](crate::Info::highest_id) so far, for rows that have
    /// no ids, and returns the first. Push them in order, once each; a text id is the number in decimal.
    ///
    /// If another write uses any of them before the commit, they all move up by one amount, which the
    /// [summary](LoadSummary::renumbered_from) tells.
    #[inline]
    pub fn number_rows(&mut self, count: NonZeroU64) -> Result<u64> {
        self.load.number_rows(count)
    }

    /// Sorts the entries, waits for its turn, and writes them as one commit. It then merges segments if
    /// that is due, while others may write.
    pub fn commit(self) -> Result<LoadSummary> {
        self.load.commit()
    }
}

impl<F: Bits, I: Id> fmt::Debug for Loader<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.load.file().store.path();
        f.debug_struct("Loader").field("path", &path).finish_non_exhaustive()
    }
}
