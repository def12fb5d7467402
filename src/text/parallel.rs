//! Work on records, on several threads.

use super::record::Record;
use crate::Result;
use crate::support::pipeline::Pipeline;

/// Shows `take` the result of `work` on each record, in order.
pub(crate) fn for_each_record<T: Send + 'static>(
    records: impl IntoIterator<Item: Into<Record>>,
    threads: usize,
    work: impl Fn(&Record) -> T + Send + Sync + 'static,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut results = Pipeline::new(threads, move |record: Record| work(&record));
    let mut sized = records.into_iter().map(Into::into).map(|record: Record| {
        let bytes = record.text().len();
        (record, bytes)
    });
    while let Some(result) = results.next(|| Ok(sized.next()))? {
        take(result)?;
    }
    Ok(())
}
