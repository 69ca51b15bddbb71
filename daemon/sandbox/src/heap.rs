//! How mcpctl's own processes give memory back to the kernel.

/// Hands the allocator's free pages back to the kernel, which glibc does not do after a burst.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// glibc gives threads heaps of their own, and does not hand back the free end of those.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a number that the allocator reads when a thread first allocates.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
