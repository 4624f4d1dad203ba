//! The `cronjob-guardian` program.

mod cli;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    share_freed_memory();
    run()
}

#[tokio::main]
async fn run() -> std::process::ExitCode {
    cli::main().await
}

/// By default, glibc keeps freed memory in one arena per thread, and after one large reply it stops returning
/// large blocks to the system. That nearly doubles the memory of a large install.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no safe interface has these settings")]
fn share_freed_memory() {
    for (setting, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 256 << 10), (libc::M_TRIM_THRESHOLD, 2 << 20)]
    {
        // SAFETY: it takes only numbers, and no other thread exists yet.
        unsafe { libc::mallopt(setting, value) };
    }
}
