//! Making sure that the file has not changed under a read.
//!
//! No answer leaves the index before the seals of its segments have vouched for what it was made of.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::live_segment::LiveSegment;
use crate::store::seconds_now;
use crate::{Error, Result};

/// Runs `read`, whose outcome counts only if the file has not changed under it. One that passes on
/// answers as it goes must [`confirm`] before each.
#[inline]
pub fn vouched<T, E: From<Error>>(
    segments: &[LiveSegment],
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    expire_verified_chunks(segments);
    // Words that change between two looks at them can fail any assertion.
    let outcome = catch_unwind(AssertUnwindSafe(read));
    confirm(segments)?;
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Fails unless all that has been read of `segments` so far was as it is stored.
#[inline]
pub fn confirm(segments: &[LiveSegment]) -> Result<()> {
    for live in segments {
        live.segment.confirm()?;
        if live.has_removed() {
            live.removed.bitmap.confirm()?;
        }
    }
    Ok(())
}

/// Has the chunks that were verified long ago verified again at their next use.
#[inline]
pub fn expire_verified_chunks(segments: &[LiveSegment]) {
    let now = seconds_now();
    for live in segments {
        live.segment.expire_verified_chunks(now);
        if live.has_removed() {
            live.removed.bitmap.expire_verified_chunks(now);
        }
    }
}
