//! The atomic step that makes written parts the index.

use super::database::Store;
use super::header::Header;
use super::manifest::Listing;
use super::part::Part;
use crate::Result;

impl Store {
    /// Commits these segments, with `record` as the whole journal. The caller has the turn to write.
    pub fn publish(
        &self,
        header: &mut Header,
        segments: &[Listing<&Part>],
        record: &[u8],
    ) -> Result<()> {
        let listing = |Listing { numbers, parts }: &Listing<&Part>| Listing {
            numbers: numbers.clone(),
            parts: parts.iter().map(|part| part.extent().clone()).collect(),
        };
        let holds = segments.iter().flat_map(|own| &own.parts).flat_map(|part| &part.hold);
        let listings = Vec::from_iter(segments.iter().map(listing));
        self.replace_all(header, &listings, record, || holds.for_each(|hold| hold.release()))
    }
}
