//! Turns a fault in a mapped index into zeros, which its [seal](super::seal) then reports.
//!
//! Touching a page that lies past the file's end, or that the disk cannot read, raises `SIGBUS`. The
//! handler knows hamdex's maps, and passes any other fault to the handler that came before it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use crate::support::parallel::lock;

/// The addresses of one map. The handler can take no lock, so slots are used again but never freed.
struct Slot {
    /// 0 while it is free.
    start: AtomicUsize,
    length: AtomicUsize,
    next: OnceLock<Box<Slot>>,
}

static FIRST_SLOT: Slot = Slot::free();
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

impl Slot {
    const fn free() -> Self {
        Self { start: AtomicUsize::new(0), length: AtomicUsize::new(0), next: OnceLock::new() }
    }

    /// The map's addresses, if `address` is one of them.
    fn around(&self, address: usize) -> Option<Range<usize>> {
        let start = self.start.load(SeqCst);
        let length = self.length.load(SeqCst);
        // A slot that has changed hands meanwhile is not that of the map in use.
        let is_steady = start != 0 && self.start.load(SeqCst) == start;
        (is_steady && address.wrapping_sub(start) < length).then(|| start..start + length)
    }
}

/// Makes the handler answer for a map. It must be dropped before the map is.
pub struct Registration(&'static Slot);

impl Registration {
    /// `None` if the handler cannot be installed.
    ///
    /// # Safety
    ///
    /// The range must be a whole read-only map that outlives the registration, and whose readers can
    /// bear to find zeros in it.
    pub unsafe fn new(start: *const u8, length: usize) -> Option<Self> {
        static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
        // Its lock also keeps two threads from taking one slot.
        let mut is_installed = lock(&IS_INSTALLED);
        *is_installed = *is_installed || install();
        if !*is_installed {
            return None;
        }
        let mut slot = &FIRST_SLOT;
        while slot.start.load(SeqCst) != 0 {
            slot = slot.next.get_or_init(|| Box::new(Slot::free()));
        }
        slot.length.store(length, SeqCst);
        slot.start.store(start as usize, SeqCst);
        Some(Self(slot))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.start.store(0, SeqCst);
    }
}

fn install() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, both pointers are to live ones, and `handle` has the
    // signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(libc::SIGBUS, ptr::null(), &mut action) != 0 {
            return false;
        }
        PREVIOUS_ACTION.get_or_init(|| action);
        action.sa_sigaction = handle as *const () as usize;
        // Where a stack overflow is a `SIGBUS`, the previous handler needs the spare stack.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut()) == 0
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid `siginfo_t`. The address of a signal that a process has sent
    // is just some number, and is not used.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    let is_fault = matches!(code, libc::BUS_ADRALN | libc::BUS_ADRERR | libc::BUS_OBJERR);
    let is_mended = is_fault && map_around(address).is_some_and(replace_with_zeros);
    if !is_mended {
        pass_on(signal, info, context, is_fault);
    }
}

/// The addresses of the registered map that `address` lies in.
fn map_around(address: usize) -> Option<Range<usize>> {
    let mut slot = &FIRST_SLOT;
    loop {
        if let Some(addresses) = slot.around(address) {
            return Some(addresses);
        }
        slot = slot.next.get()?;
    }
}

/// The whole map goes, so that every seal in it breaks.
fn replace_with_zeros(addresses: Range<usize>) -> bool {
    let start = addresses.start as *mut c_void;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the range is that of a read-only map of ours, which the faulting thread is using, so it
    // is still mapped. It stays readable, and is unmapped by its owner as before.
    let map = unsafe { libc::mmap(start, addresses.len(), libc::PROT_READ, flags, -1, 0) };
    map != libc::MAP_FAILED
}

/// Does what would have happened without this handler.
fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void, is_fault: bool) {
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    type Plain = extern "C" fn(c_int);
    let Some(previous) = PREVIOUS_ACTION.get() else { return };
    let handler = previous.sa_sigaction;
    // SAFETY: `sigaction` and `raise` may be called in a handler. Any other value than the two special
    // ones is the address of a function, whose signature its flags give.
    unsafe {
        let is_for_once = previous.sa_flags & libc::SA_RESETHAND != 0;
        if handler == libc::SIG_IGN && !is_fault {
            return;
        }
        if handler == libc::SIG_DFL || handler == libc::SIG_IGN || is_for_once {
            libc::sigaction(signal, previous, ptr::null_mut());
            // A fault comes again by itself.
            if !is_fault {
                libc::raise(signal);
            }
        } else if previous.sa_flags & libc::SA_SIGINFO != 0 {
            std::mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
        } else {
            std::mem::transmute::<usize, Plain>(handler)(signal);
        }
    }
}
