/// Asks the CPU to start loading `items`.
#[inline]
pub(crate) fn prefetch<T>(items: &[T]) {
    items.iter().step_by(64 / size_of::<T>()).for_each(prefetch_one);
    items.last().into_iter().for_each(prefetch_one);
}

/// Asks the CPU to start loading the cache line of `item`.
#[inline]
pub(crate) fn prefetch_one<T>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}
