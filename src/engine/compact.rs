use super::gate::Holder;
use super::shared::Shared;
use crate::Result;
use crate::progress::{Meter, Stage};
use crate::store::{Chain, Entries, Names, Postings, Transaction, View};

pub fn compact(shared: &Shared) -> Result<()> {
    let _turn = shared.gate.take_turn(Holder::Stays)?;
    // Shrinking first finds an open snapshot before the copy has made the file larger.
    shared.store.shrink()?;
    let transaction = Transaction::begin(&shared.store)?;
    let header = View::latest(&shared.store)?.header;
    let total = header.entries * Chain::all(&header).count() as u64;
    let meter = Meter::new(shared.options.observer.as_deref(), Stage::Writing, Some(total));
    let advance = |records| meter.advance(records);
    for chain in Chain::all(&header) {
        match chain {
            Chain::Entries => transaction.repack(chain, Entries::of(&header), advance),
            Chain::SerialsByName => transaction.repack(chain, Names::<true>, advance),
            Chain::NamesBySerial => transaction.repack(chain, Names::<false>, advance),
            _ => transaction.repack(chain, Postings, advance),
        }?;
    }
    shared.commit(transaction, header, &None)?;
    shared.store.shrink()
}
