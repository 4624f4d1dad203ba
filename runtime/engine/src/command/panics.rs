//! Shows a panic without harm to the log.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{PanicHookInfo, set_hook, take_hook};
use std::sync::Once;

use super::logging;
use crate::panic::panic_text;
use crate::typed::is_reconciler_thread;

/// Takes the place of Rust's own hook, which writes in many small pieces: a line that another thread logs
/// meanwhile would land inside one of its lines.
pub fn log() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = take_hook();
        set_hook(Box::new(move |panic| show(panic, &usual)));
    });
}

fn show(panic: &PanicHookInfo<'_>, usual: &dyn Fn(&PanicHookInfo<'_>)) {
    let place = panic.location().map_or_else(|| "an unknown place".into(), ToString::to_string);
    if is_reconciler_thread() {
        // The message may hold a Secret's value. It is logged with the failed reconcile, cleared of those.
        tracing::error!("A reconciler panicked at {place}");
    } else if logging::is_json() {
        let frames = Backtrace::capture();
        let backtrace = (frames.status() == BacktraceStatus::Captured).then(|| frames.to_string());
        tracing::error!(backtrace, "The program panicked at {place}: {}", panic_text(panic.payload()));
    } else {
        let _log_waits = std::io::stderr().lock();
        usual(panic);
    }
}
