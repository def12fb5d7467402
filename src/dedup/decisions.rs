//! The result of a deduplication.

/// What [`Dedup`](super::Dedup) decided about each text, by its position in the input.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Decisions {
    /// The position of the kept text in whose favour each is removed; its own, if it is kept.
    /// Reference texts are counted on from the input's last, and [remembered](Self::remembered) ones from theirs.
    pub leaders: Vec<usize>,
    /// The similarity to that leader; 1 for a text that is kept.
    pub similarities: Vec<f64>,
    /// The texts that were kept without being compared, because they have no words.
    pub skipped: usize,
    /// The texts that had more candidates than are compared. A duplicate among them may be kept.
    pub capped: usize,
    /// The texts that reach the threshold with a kept one, but are kept because they differ from it in a
    /// value, a number or a sign. [`loose`](super::Dedup::loose) would not keep them.
    pub spared: usize,
    /// The remembered texts that are leaders, each as `BATCH:ID`. A `Cleaner` leaves this empty, and
    /// its report gives their ids.
    pub remembered: Vec<String>,
    /// The positions of the kept texts that were too large to be remembered: over 4 MiB once compressed.
    pub too_large: Vec<usize>,
}

impl Decisions {
    /// Whether the text at `position` is kept. Only a removed text is not.
    pub fn is_kept(&self, position: usize) -> bool {
        self.leaders.get(position).is_none_or(|&leader| leader == position)
    }

    /// For each text, whether it is kept.
    #[cfg(feature = "documents")]
    pub(crate) fn keep(&self) -> Vec<bool> {
        (0..self.leaders.len()).map(|position| self.is_kept(position)).collect()
    }

    /// The positions of the removed texts, ascending.
    pub fn removed(&self) -> impl Iterator<Item = usize> {
        (0..self.leaders.len()).filter(|&position| !self.is_kept(position))
    }

    /// Each kept text that has had a removal in its favour, followed by those removed. Groups come
    /// in the order of their earliest texts in the input.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut removed = Vec::from_iter(self.removed());
        removed.sort_by_key(|&position| self.leaders[position]);

        let mut groups = Vec::new();
        for followers in removed.chunk_by(|&a, &b| self.leaders[a] == self.leaders[b]) {
            let leader = self.leaders[followers[0]];
            groups.push([&[leader], followers].concat());
        }
        groups.sort_unstable_by_key(|group| group[0].min(group[1]));
        groups
    }
}
