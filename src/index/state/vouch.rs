//! No answer leaves the engine before the seals of its segments have vouched for what it was made of.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::live_segment::LiveSegment;
use crate::store::seconds_now;
use crate::{Error, Result};

/// Runs `read`, whose outcome counts only if the file has not changed under it. One that passes on
/// answers as it goes must [`confirm`] before each.
#[inline]
pub fn vouched<T, E: From<Error>>(
    members: &[LiveSegment],
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let_marks_lapse(members);
    // Words that change between two looks at them can fail any assertion.
    let outcome = catch_unwind(AssertUnwindSafe(read));
    confirm(members)?;
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Fails unless all that has been read of `members` so far was as it is stored.
#[inline]
pub fn confirm(members: &[LiveSegment]) -> Result<()> {
    members.iter().try_for_each(|member| {
        member.segment.confirm()?;
        if member.removed.count.entries > 0 { member.removed.bitmap.confirm() } else { Ok(()) }
    })
}

#[inline]
pub fn let_marks_lapse(members: &[LiveSegment]) {
    let now = seconds_now();
    for LiveSegment { segment, removed, .. } in members {
        segment.let_marks_lapse(now);
        if removed.count.entries > 0 {
            removed.bitmap.let_marks_lapse(now);
        }
    }
}
