//! The settings of the C library's allocator.

/// Makes the process reuse the memory that it frees. Call it first in `main`, before any thread starts.
///
/// By default, glibc keeps freed memory in one arena for each thread, and after one large reply it stops returning
/// large blocks to the system. That can nearly double an operator's memory. With another C library, this does nothing.
///
/// ```
/// orkestra::share_freed_memory();
/// let runtime = tokio::runtime::Runtime::new();
/// # assert!(runtime.is_ok());
/// ```
pub fn share_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "no safe interface has these settings")]
    for (setting, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 256 << 10), (libc::M_TRIM_THRESHOLD, 2 << 20)]
    {
        // SAFETY: it takes only numbers, and changes them under the allocator's lock.
        unsafe { libc::mallopt(setting, value) };
    }
}
