//! Text ids. The other chains know an entry only by its serial; two more translate.

use super::chain::Chain;
use super::codec::take_name;
use super::run::Run;
use super::view::View;
use crate::Result;

/// Finds the serials of text ids. It keeps its last run, so ascending lookups are cheap.
pub(crate) struct NameCursor<'a> {
    view: &'a View,
    last: Option<Run>,
}

impl<'a> NameCursor<'a> {
    #[inline]
    pub fn new(view: &'a View) -> Self {
        Self { view, last: None }
    }

    pub fn serial_of(&mut self, text: &str) -> Result<Option<u64>> {
        let (chain, wanted) = (Chain::SerialsByName, text.as_bytes());
        let run = match self.last.take() {
            Some(run) if run.covers(wanted) => run,
            _ => self.view.run(chain, wanted)?,
        };
        let mut payload = self.last.insert(run).payload();
        while !payload.is_empty() {
            let (serial, text) =
                take_name(&mut payload).ok_or_else(|| chain.malformed(self.view.path()))?;
            if text == wanted {
                return Ok(Some(serial));
            }
        }
        Ok(None)
    }
}
