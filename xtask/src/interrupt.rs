//! Ctrl-C, for the tasks that must remove what they made.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Keeps this process alive after `signals`, so that it can fail at its next step and clean up.
pub(crate) fn catch(signals: &[c_int]) -> io::Result<()> {
    for &signal in signals {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

pub(crate) fn has_come() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
