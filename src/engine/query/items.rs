//! The whole items that meet a query's conditions.

use super::builder::AnyQuery;
use crate::engine::entries::EntryCursor;
use crate::id::FromAnyId;
use crate::item::Detail;
use crate::search::Sieve;
use crate::segment::Buffers;
use crate::store::Access;
use crate::support::debug::debug_as;
use crate::{AnyId, Item, Result, Width};

/// Each item with its id, from [`Query::items`](crate::Query::items). Ends after an error.
#[must_use]
pub struct Items<'a, F = Vec<u8>, I = AnyId> {
    query: AnyQuery<'a>,
    cursor: EntryCursor,
    buffers: Buffers,
    make: fn(Width, &[u64]) -> F,
    ids: std::marker::PhantomData<fn() -> I>,
}

impl<'a> AnyQuery<'a> {
    /// Every item that meets the conditions, in the order of the ids.
    pub fn items(self) -> Items<'a> {
        self.items_of(Width::to_bytes)
    }

    pub(crate) fn items_of<F, I>(self, make: fn(Width, &[u64]) -> F) -> Items<'a, F, I> {
        let cursor =
            EntryCursor::new(self.snapshot.state.clone(), Detail::All, !self.filter.is_empty());
        Items {
            query: self,
            cursor,
            buffers: Buffers::new(Access::Pass),
            make,
            ids: Default::default(),
        }
    }
}

impl<F, I: FromAnyId> Iterator for Items<'_, F, I> {
    type Item = Result<(I, Item<F>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let Self { query, cursor, buffers, make, .. } = self;
        let entry = cursor.next_where(|position| {
            let Some(sifter) = query.sifters()?.get(position.segment()) else { return Ok(true) };
            query.vouched(|| sifter.allows(position.entry(), buffers))
        });
        let header = query.snapshot.state.header();
        Some(entry.transpose()?.map(|entry| {
            let item =
                header.shape.item_of(entry.body, header.width, |words| make(header.width, words));
            (I::from_any_id(entry.id.into()), item)
        }))
    }
}

debug_as!(<F, I> Items<'_, F, I>, "Items", |own| { query: own.query });
