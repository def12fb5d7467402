//! What a query returns for each entry that it finds.

/// An entry that a query found. Hits order by distance, then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Hit<I = u64> {
    /// The number of bits in which its fingerprint differs from the query.
    pub distance: u32,
    /// The entry's id.
    pub id: I,
}
