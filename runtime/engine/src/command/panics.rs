//! Logs panics without garbling the log.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{PanicHookInfo, set_hook, take_hook};
use std::sync::Once;

use super::logging;
use crate::panic::panic_text;
use crate::typed::is_reconciler_thread;

/// Replaces Rust's panic hook. That one writes in many small pieces, between which another thread's log line
/// could land.
pub fn log() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = take_hook();
        set_hook(Box::new(move |panic| show(panic, &usual)));
    });
}

fn show(panic: &PanicHookInfo<'_>, usual: &dyn Fn(&PanicHookInfo<'_>)) {
    let location = panic.location().map_or_else(|| "an unknown place".into(), ToString::to_string);
    if is_reconciler_thread() {
        // The message may contain a Secret's value. It is logged later with the failed reconcile, with such
        // values redacted.
        tracing::error!("A reconciler panicked at {location}");
    } else if logging::is_json() {
        let frames = Backtrace::capture();
        let backtrace = (frames.status() == BacktraceStatus::Captured).then(|| frames.to_string());
        tracing::error!(backtrace, "The program panicked at {location}: {}", panic_text(panic.payload()));
    } else {
        let _stderr_lock = std::io::stderr().lock();
        usual(panic);
    }
}
