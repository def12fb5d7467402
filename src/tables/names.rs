//! The text ids of a group of consecutive serials, laid out for the cache.
//!
//! ```text
//! group | a bit for each serial that is present | the end of each text: u32 … | the texts
//! ```

use std::ops::RangeInclusive;

use bytemuck::{cast_slice, cast_slice_mut};

use super::state::State;
use crate::Result;
use crate::cache::NAME_GROUP;
use crate::mapping::{Admission, PinnedSlots};

const TEXTS_START: usize = 2 + NAME_GROUP as usize / 2;

fn text_in(group: &[u64], serial: u64) -> Option<&[u8]> {
    let (member, ends) =
        ((serial % NAME_GROUP) as usize, cast_slice::<_, u32>(&group[2..TEXTS_START]));
    let start = member.checked_sub(1).map_or(0, |before| ends[before]);
    let texts = || &cast_slice(&group[TEXTS_START..])[start as usize..ends[member] as usize];
    (group[1] >> member & 1 == 1).then(texts)
}

#[derive(Default)]
struct GroupBuilder {
    head: [u64; TEXTS_START],
    texts: Vec<u8>,
    words: Vec<u64>,
}

impl GroupBuilder {
    fn push(&mut self, serial: u64, text: &[u8]) {
        let member = (serial % NAME_GROUP) as usize;
        self.texts.extend_from_slice(text);
        (self.head[0], self.head[1]) = (serial / NAME_GROUP, self.head[1] | 1 << member);
        cast_slice_mut(&mut self.head[2..])[member..].fill(self.texts.len() as u32);
    }

    /// Shows `visit` the group, unless it is empty.
    fn finish(&mut self, visit: &mut impl FnMut(&[u64])) {
        if self.head[1] != 0 {
            self.words.clear();
            self.words.extend(std::mem::take(&mut self.head));
            self.words.resize(TEXTS_START + self.texts.len().div_ceil(8), 0);
            cast_slice_mut(&mut self.words[TEXTS_START..])[..self.texts.len()]
                .copy_from_slice(&self.texts);
            self.texts.clear();
            visit(&self.words);
        }
    }
}

impl State {
    /// Builds those of `groups` that are not empty, with one range scan. A group's first word is
    /// its number.
    pub(super) fn read_names(
        &self,
        groups: RangeInclusive<u64>,
        mut visit: impl FnMut(&[u64]),
    ) -> Result<()> {
        let mut builder = GroupBuilder::default();
        let serials = groups.start() * NAME_GROUP..=groups.end() * NAME_GROUP + (NAME_GROUP - 1);
        self.view.scan_names(serials, |serial, text| {
            if serial / NAME_GROUP != builder.head[0] {
                builder.finish(&mut visit);
            }
            builder.push(serial, text);
        })?;
        builder.finish(&mut visit);
        Ok(())
    }
}

/// Gives the text ids of serials.
pub(crate) struct NameReader<'a> {
    state: &'a State,
    pinned: PinnedSlots<'a>,
    /// The last group that the cache had no room for, so that ascending serials are still cheap.
    uncached: Vec<u64>,
}

impl<'a> NameReader<'a> {
    #[inline]
    pub fn new(state: &'a State) -> Self {
        Self { state, pinned: state.cache.slots.pin(), uncached: Vec::new() }
    }

    /// For a serial that the index holds.
    #[inline]
    pub fn text_of(&mut self, serial: u64) -> Result<&str> {
        let Self { state, pinned, uncached } = self;
        let group = serial / NAME_GROUP;
        let slot = state.cache.layout.name_slot(group);
        let mut found = pinned.get(slot).filter(|words| words[0] == group);
        if found.is_none() && uncached.first() != Some(&group) {
            state.note_miss();
            state.read_names(group..=group, |words| {
                found = pinned.put(slot, words, 0, Admission::Evicting);
                if found.is_none() {
                    words.clone_into(uncached);
                }
            })?;
        }
        let words =
            found.or(Some(uncached.as_slice()).filter(|words| words.first() == Some(&group)));
        let text = words.and_then(|words| str::from_utf8(text_in(words, serial)?).ok());
        text.ok_or_else(|| state.view.damaged("an entry has no text id"))
    }
}
