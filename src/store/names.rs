//! Text ids. The other chains know an entry only by its serial; two more translate.

use super::chain::Chain;
use super::codec::take_name;
use super::run::Run;
use super::view::View;
use crate::Result;

/// Translates text ids and serials. It keeps its last run, so ascending lookups are cheap.
pub(crate) struct NameCursor<'a> {
    view: &'a View,
    last: Option<(Chain, Run)>,
}

impl<'a> NameCursor<'a> {
    #[inline]
    pub fn new(view: &'a View) -> Self {
        Self { view, last: None }
    }

    pub fn serial_of(&mut self, text: &str) -> Result<Option<u64>> {
        let wanted = text.as_bytes();
        let found = self.find(Chain::SerialsByName, wanted, |_, text| text == wanted)?;
        Ok(found.map(|(serial, _)| serial))
    }

    /// The text of a serial that the index holds.
    pub fn text_of(&mut self, wanted: u64) -> Result<String> {
        let view = self.view;
        let found =
            self.find(Chain::NamesBySerial, &wanted.to_be_bytes(), |serial, _| serial == wanted)?;
        let text = found.and_then(|(_, text)| str::from_utf8(text).ok());
        text.map(str::to_owned).ok_or_else(|| view.damaged("an entry has no text id"))
    }

    fn find(
        &mut self,
        chain: Chain,
        key: &[u8],
        is_wanted: impl Fn(u64, &[u8]) -> bool,
    ) -> Result<Option<(u64, &[u8])>> {
        let run = match self.last.take() {
            Some((last, run)) if last == chain && run.covers(key) => run,
            _ => self.view.run(chain, key)?,
        };
        let mut payload = self.last.insert((chain, run)).1.payload();
        while !payload.is_empty() {
            let (serial, text) =
                take_name(&mut payload).ok_or_else(|| chain.malformed(self.view.path()))?;
            if is_wanted(serial, text) {
                return Ok(Some((serial, text)));
            }
        }
        Ok(None)
    }
}
