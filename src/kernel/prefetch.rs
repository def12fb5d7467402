/// Asks the CPU to start loading `items`.
#[inline]
pub(crate) fn prefetch<T>(items: &[T]) {
    items.iter().step_by(64 / size_of::<T>()).for_each(|item| prefetch_one(item));
    items.last().into_iter().for_each(|item| prefetch_one(item));
}

/// Asks the CPU to start loading the cache line of `item`.
#[inline]
pub(crate) fn prefetch_one<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(item.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) item, options(readonly, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = item;
}
