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
    let mut pipeline = Pipeline::new(threads, move |record: Record| work(&record));
    let mut records_with_sizes = records.into_iter().map(|record| {
        let record: Record = record.into();
        let bytes = record.text().len();
        (record, bytes)
    });
    while let Some(result) = pipeline.next(|| Ok(records_with_sizes.next()))? {
        take(result)?;
    }
    Ok(())
}
