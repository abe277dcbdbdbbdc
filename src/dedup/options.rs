//! What a caller chooses about a state, and how that meets what the state has stored.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Dedup;
use super::chain::Chain;
use super::clock::Clock;
use super::directory::{self, LockedDirectory};
use super::manifest::{Manifest, Settings};
use crate::error::{Error, Result};

/// A state's parameters. An unset option takes the stored value, or the default in a new state.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DedupOptions {
    fpp: Option<f64>,
    capacity: Option<u64>,
    expire: Option<Duration>,
    pub(super) clock: Clock,
}

impl DedupOptions {
    /// Creates options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the chance that a new key is taken for an old one, however many keys are added. The
    /// rate must be at least 1e-9, the default, and below 1. It is fixed when the state is created.
    pub fn fpp(self, fpp: f64) -> Self {
        Self { fpp: Some(fpp), ..self }
    }

    /// Sets how many keys the first filter holds, from 1 to 10^10; the default is a million. The
    /// state grows past this. On an existing state, it sets the minimum capacity of later filters.
    pub fn capacity(self, keys: u64) -> Self {
        Self { capacity: Some(keys), ..self }
    }

    /// Remembers a key for at least `window` after it was last added, and for at most a quarter
    /// longer. By default nothing is forgotten. A state keeps its window for life; it is from 4
    /// milliseconds to 1,000 years.
    ///
    /// A clock that goes back only delays forgetting. One that jumps ahead counts as time passed.
    pub fn expire(self, window: Duration) -> Self {
        Self { expire: Some(window), ..self }
    }

    /// Takes the time from `clock` in place of the system's. Only an expiry uses it.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock(Arc::new(clock)), ..self }
    }

    /// Opens the state in `directory` for adding, and verifies every byte of it. A missing or empty
    /// directory becomes a new state.
    ///
    /// # Errors
    ///
    /// | [`ErrorKind`](crate::ErrorKind) | When |
    /// |---|---|
    /// | `InvalidParameter` | An option is out of range |
    /// | `NotAFilter` | The path is a file, or a directory with other contents |
    /// | `Locked` | Another [`Dedup`], in any process, has the state open |
    /// | `Incompatible` | The rate or the expiry is not the stored one |
    /// | `Corrupt` | A file of the state is damaged or missing; the error names it |
    /// | `Unsupported` | The state is in a newer format |
    /// | `Io`, `OutOfMemory` | The system refused |
    pub fn open(&self, directory: impl AsRef<Path>) -> Result<Dedup> {
        let asked = self.settings()?;
        let named = directory.as_ref();
        let directory = LockedDirectory::open(named)?;
        let mut chain = if directory::holds_state(named)? {
            let manifest = Manifest::read(named)?;
            self.require(asked, manifest.settings).map_err(|error| error.in_file(named))?;
            Chain::load(named, &manifest)?
        } else {
            // The manifest is saved first, so filter files without a manifest always mean damage.
            let mut chain = Chain::new(asked);
            chain.save(&directory)?;
            chain
        };
        if let Some(capacity) = self.capacity {
            chain.set_capacity(capacity);
        }
        crate::fs::remove_dead_temporaries(named)?;
        let manifest = chain.manifest();
        directory.remove_unlisted(|number| manifest.lists(number));
        Ok(Dedup { directory, chain, clock: self.clock.clone() })
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let millis = |window: Duration| window.as_nanos().div_ceil(1_000_000).try_into();
        let settings = Settings {
            fpp: self.fpp.unwrap_or(1e-9),
            capacity: self.capacity.unwrap_or(1_000_000),
            expire: self.expire.map(|window| millis(window).unwrap_or(u64::MAX)),
        };
        settings.check().map(|()| settings).map_err(Error::invalid)
    }

    pub(super) fn require(&self, asked: Settings, stored: Settings) -> Result<()> {
        let window = |millis: Option<u64>| match millis.map(Duration::from_millis) {
            Some(window) => format!("an expiry of {window:?}"),
            None => "no expiry".to_owned(),
        };
        let (stored, asked) = if self.fpp.is_some() && asked.fpp != stored.fpp {
            (format!("a false-positive rate of {:?}", stored.fpp), format!("{:?}", asked.fpp))
        } else if self.expire.is_some() && asked.expire != stored.expire {
            (window(stored.expire), window(asked.expire))
        } else {
            return Ok(());
        };
        Err(Error::incompatible(format!(
            "the state was made with {stored}, not {asked}; \
             leave the option out, or use a new directory"
        )))
    }
}
