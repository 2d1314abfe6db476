//! Reading a mapped page past the end of a file that has shrunk raises SIGBUS. This turns that
//! crash into a message that names the file.
//!
//! The read cannot be made to fail. It could be made to give zeros, but a caller who then forgot to
//! check would get a wrong answer, so the process ends.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use crate::error::Error;

/// The addresses of each live mapping, and the line to print if reading them faults.
static MAPPINGS: RwLock<Vec<(Range<usize>, String)>> = RwLock::new(Vec::new());

/// Keeps a mapping in the list for as long as it lives.
#[derive(Debug)]
pub(super) struct Registration(Range<usize>);

impl Registration {
    pub(super) fn new(bytes: &[u8], source: &str) -> Self {
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        let cause = Error::Changed(source.replace(char::is_control, "?"));
        let mut all = MAPPINGS.write().unwrap_or_else(PoisonError::into_inner);
        all.push((addresses.clone(), format!("error: {cause}\n")));
        Self(addresses)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut all = MAPPINGS.write().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(addresses, _)| *addresses != self.0);
    }
}

/// From now on, if a mapped table's file is shortened and a lost row is read, the process prints
/// [`Error::Changed`] to standard error and exits with code 1, where it would have died of SIGBUS.
///
/// This installs a signal handler, so it is for a program to call, not a library. Other causes of
/// SIGBUS go to the handler that was there before. Windows needs none, as it does not let a mapped
/// file be shortened.
pub fn exit_on_truncation() {
    #[cfg(unix)]
    handler::install();
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod handler {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{OnceLock, TryLockError};
    use std::{mem, ptr};

    use super::MAPPINGS;

    static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();
    /// Every chain's thread faults at about the same time, and only one should speak.
    static REPORTING: AtomicBool = AtomicBool::new(false);

    pub(super) fn install() {
        // SAFETY: all zeros is a valid `sigaction` with an empty mask, both pointers are to live
        // values, and the handler has the signature that `SA_SIGINFO` asks for.
        PREVIOUS.get_or_init(|| unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            let mut previous = mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, &mut previous);
            previous
        });
    }

    /// Allocates nothing and never blocks on a lock. Returning runs the faulting read again.
    extern "C" fn on_bus_error(
        signal: libc::c_int,
        info: *mut libc::siginfo_t,
        _: *mut libc::c_void,
    ) {
        let mappings = match MAPPINGS.try_read() {
            Ok(mappings) => mappings,
            Err(TryLockError::Poisoned(mappings)) => mappings.into_inner(),
            Err(TryLockError::WouldBlock) => return,
        };
        // SAFETY: with `SA_SIGINFO` the system passes a valid record, and SIGBUS has an address.
        let address = unsafe { (*info).si_addr() }.addr();
        let mapping = mappings
            .iter()
            .find(|(addresses, _)| addresses.contains(&address));
        match (mapping, PREVIOUS.get()) {
            (Some(_), _) if REPORTING.swap(true, Ordering::SeqCst) => {}
            // SAFETY: the pointer and the length are the message's, and both calls are allowed in a
            // signal handler.
            (Some((_, message)), _) => unsafe {
                libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
                libc::_exit(1);
            },
            // SAFETY: `previous` came from the system, and both calls are allowed in a signal handler.
            (None, Some(previous)) => unsafe {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            },
            (None, None) => {}
        }
    }
}
