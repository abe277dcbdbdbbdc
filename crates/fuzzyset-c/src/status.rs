//! Turns errors and panics into status codes and messages.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fuzzyset::ErrorKind;

/// The outcome of a call. Later releases may add codes, so treat every code but FUZZYSET_OK as a
/// failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    /// The call succeeded.
    FuzzysetOk = 0,
    /// Reading or writing a file failed.
    FuzzysetIo = 1,
    /// The bytes are some other kind of file.
    FuzzysetNotAFilter = 2,
    /// The bytes are damaged or truncated.
    FuzzysetCorrupt = 3,
    /// The filter needs a newer release.
    FuzzysetUnsupported = 4,
    /// The filter is sound, but it has another segment id or key schema than the options demand.
    FuzzysetWrongSegment = 5,
    /// An argument is NULL or out of range, or does not suit the handle.
    FuzzysetInvalidArgument = 6,
    /// The memory for a filter could not be allocated.
    FuzzysetOutOfMemory = 7,
    /// The buffer is shorter than the filter. The call can be repeated with a longer one.
    FuzzysetBufferTooSmall = 8,
    /// The library has a bug. Please report it, with the message.
    FuzzysetInternal = 9,
}

/// A status and its message. The box keeps a `Result` small enough for a register.
#[derive(Clone, Debug)]
pub(crate) struct Failure(Box<(Status, String)>);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    #[cold]
    pub(crate) fn new(status: Status, message: String) -> Self {
        Self(Box::new((status, message)))
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Status::FuzzysetInvalidArgument, message.into())
    }

    #[cold]
    pub(crate) fn null(name: &str) -> Self {
        Self::invalid(format!("{name} is NULL"))
    }

    /// Makes this the thread's last error.
    #[cold]
    pub(crate) fn report(&self) -> Status {
        let (status, message) = &*self.0;
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // A thread that is ending may have lost its storage already.
        let _ = LAST_ERROR.try_with(|last| last.replace(message));
        *status
    }
}

impl From<fuzzyset::Error> for Failure {
    #[cold]
    fn from(error: fuzzyset::Error) -> Self {
        (&error).into()
    }
}

impl From<&fuzzyset::Error> for Failure {
    #[cold]
    fn from(error: &fuzzyset::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Io => Status::FuzzysetIo,
            ErrorKind::NotAFilter => Status::FuzzysetNotAFilter,
            ErrorKind::Corrupt => Status::FuzzysetCorrupt,
            ErrorKind::Unsupported => Status::FuzzysetUnsupported,
            ErrorKind::WrongSegment => Status::FuzzysetWrongSegment,
            ErrorKind::OutOfMemory => Status::FuzzysetOutOfMemory,
            _ => Status::FuzzysetInvalidArgument,
        };
        Self::new(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs `work`, and turns a panic into a failure.
#[inline(always)]
pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(failure_of(panic)))
}

#[cold]
#[inline(never)]
fn failure_of(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
    Failure::new(Status::FuzzysetInternal, format!("internal error: {text}"))
}

/// Runs the body of a call that returns a status.
#[inline(always)]
pub(crate) fn status_of(work: impl FnOnce() -> Result) -> Status {
    caught(work).map_or_else(|failure| failure.report(), |()| Status::FuzzysetOk)
}

/// Runs the body of a call that cannot fail. It returns `doubt` after a panic, or for `None`.
#[inline(always)]
pub(crate) fn value_or<T: Copy>(doubt: T, work: impl FnOnce() -> Option<T>) -> T {
    catch_unwind(AssertUnwindSafe(|| work().unwrap_or(doubt))).unwrap_or_else(|panic| {
        // Freeing the message of a bug would make every lookup save more registers.
        std::mem::forget(panic);
        doubt
    })
}

/// Runs the body of a call that makes a handle. The handle is NULL after a failure.
pub(crate) fn new_handle<T>(
    out: Option<&mut MaybeUninit<*mut T>>,
    make: impl FnOnce() -> Result<T>,
) -> Status {
    status_of(|| {
        let out = out.ok_or_else(|| Failure::null("the place for the handle"))?;
        let out = out.write(std::ptr::null_mut());
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// The message of the last call that failed on this thread, or "" if none has. The text belongs to
/// the library. It is valid until another call fails on this thread, or the thread ends.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, as static text such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_or_the_doubtful_value() {
        assert_eq!(status_of(|| panic!("slot {}\0", 7)), Status::FuzzysetInternal);
        LAST_ERROR.with_borrow(|last| assert_eq!(last.to_str(), Ok("internal error: slot 7\\0")));
        assert_eq!(value_or(1, || panic!()), 1);
    }
}
