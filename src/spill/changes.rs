//! Changes to an index, by either kind of id.

use super::entries::{EntryChanges, Touched};
use super::resources::Resources;
use super::texts::TextChanges;
use crate::store::{Header, Transaction, View};
use crate::{IdKind, IdRef, Result};

/// Holds ids of the index's kind alone; the caller has checked that.
pub(crate) struct Changes {
    numbers: EntryChanges,
    texts: TextChanges,
}

impl Changes {
    pub fn new(header: &Header, resources: &Resources) -> Self {
        Self { numbers: EntryChanges::new(header, resources), texts: TextChanges::new(resources) }
    }

    /// The last fingerprint put for an id wins.
    #[inline]
    pub fn put(&mut self, id: IdRef, fingerprint: &[u64]) -> Result<()> {
        match id {
            IdRef::Number(serial) => self.numbers.put(serial, fingerprint),
            IdRef::Text(text) => self.texts.push(text, fingerprint),
        }
    }

    /// No id may be both put and deleted.
    pub fn delete(&mut self, id: IdRef) -> Result<()> {
        match id {
            IdRef::Number(serial) => self.numbers.delete(serial),
            IdRef::Text(text) => self.texts.push(text, &[]),
        }
    }

    /// Writes the chains and updates the header's counts. `view` shows the state that
    /// `transaction` has reached. Also returns how many different ids were put.
    pub fn apply(
        mut self,
        view: &View,
        transaction: &Transaction,
        header: &mut Header,
    ) -> Result<(Touched, u64)> {
        if header.ids == IdKind::Text {
            self.texts.apply(view, transaction, header, &mut self.numbers)?;
        }
        self.numbers.apply(transaction, header)
    }
}
