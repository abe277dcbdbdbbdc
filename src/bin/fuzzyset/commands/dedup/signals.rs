//! Ctrl-C, SIGTERM and SIGHUP: save, then end as the signal would have ended us.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{mem, process, ptr, thread};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use super::checkpoint::Checkpointer;
use crate::ui;

/// How often the watchdog looks for a signal, and how long it then leaves the main thread to
/// finish its write.
const GRACE: Duration = Duration::from_millis(500);

/// The signal that has come, or zero.
#[derive(Clone, Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// Starts catching. The main thread is expected to notice a signal between two batches; if it
    /// is stuck on a pipe that nobody reads, a watchdog saves in its place.
    pub fn catch(saver: Arc<Checkpointer>) -> Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
            flag::register_usize(signal, signals.0.clone(), signal as usize)?;
        }
        let watched = signals.clone();
        thread::Builder::new().spawn(move || {
            while !watched.caught() {
                thread::sleep(GRACE);
            }
            thread::sleep(GRACE);
            watched.save_and_stop_if_caught(&saver);
        })?;
        Ok(signals)
    }

    pub fn caught(&self) -> bool {
        self.0.load(Ordering::SeqCst) != 0
    }

    /// Returns only if no signal has come.
    pub fn save_and_stop_if_caught(&self, saver: &Checkpointer) {
        if !self.caught() {
            return;
        }
        // Held to the end, so that nothing is selected or printed after the save.
        let mut state = saver.state();
        match saver.save_locked(&mut state) {
            // A shell stops its script only if the child died of the signal.
            Ok(()) => drop(low_level::emulate_default_handler(self.0.load(Ordering::SeqCst) as _)),
            Err(error) => ui::error(format_args!("{error:#}")),
        }
        process::exit(2);
    }
}

/// Whether our parent has us ignore the signal, as `nohup` and a script's `&` do.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With no new action the call changes nothing, and
    // writes only to `current`.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
