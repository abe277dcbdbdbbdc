//! The time, which a caller may supply.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

/// Tells the time in milliseconds since 1970.
#[derive(Clone)]
pub(super) struct Clock(pub(super) Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub(super) fn now(&self) -> u64 {
        let elapsed = (self.0)().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        // The cap leaves room to add a period, which must end after now.
        elapsed.as_millis().min(1 << 62) as u64
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self(Arc::new(SystemTime::now))
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}
