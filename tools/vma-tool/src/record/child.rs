//! Runs the program so that whoever started this one sees no difference: requests to stop reach
//! the program, and its exit status comes back.

use std::io;
use std::process::{self, Command, ExitStatus};

pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    #[cfg(unix)]
    system::hold_interrupts();
    let mut child = command.spawn()?;
    // Only now, so that the program inherits what was ignored before, as by `nohup`.
    system::leave_interrupts_to(&child);
    child.wait()
}

pub fn exit_with(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        system::die_of(signal);
    }
    process::exit(status.code().unwrap_or(1))
}

#[cfg(unix)]
mod system {
    use std::ffi::{c_int, c_void};
    use std::process::Child;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

    static CHILD: AtomicI32 = AtomicI32::new(0);
    /// A signal that came before the program's id was known.
    static EARLY: AtomicI32 = AtomicI32::new(0);

    /// Keeps a signal that comes while the program is being started. A program inherits no handler,
    /// and what is ignored stays so.
    pub fn hold_interrupts() {
        catch_interrupts(|present| present.sa_sigaction != libc::SIG_IGN);
    }

    pub fn leave_interrupts_to(child: &Child) {
        CHILD.store(child.id().cast_signed(), SeqCst);
        catch_interrupts(|_| true);
        if let early @ 1.. = EARLY.load(SeqCst) {
            // SAFETY: The program has not been waited for, so the id is still its own.
            unsafe { libc::kill(child.id().cast_signed(), early) };
        }
    }

    fn catch_interrupts(replaces: impl Fn(&libc::sigaction) -> bool) {
        // SAFETY: Zero is a valid `sigaction`, and the handler calls only what a handler may.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = forward as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
                let mut present = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut present);
                if replaces(&present) {
                    libc::sigaction(signal, &action, std::ptr::null_mut());
                }
            }
        }
    }

    extern "C" fn forward(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
        // SAFETY: These signals all carry a sender, which is 0 for the terminal.
        unsafe {
            // The terminal sends Ctrl+C to the program too, and a second one may mean "quit now".
            let is_from_keyboard = matches!(signal, SIGINT | SIGQUIT) && info.si_pid() == 0;
            match CHILD.load(SeqCst) {
                0 => EARLY.store(signal, SeqCst),
                _ if is_from_keyboard => {}
                child => _ = libc::kill(child, signal),
            }
        }
    }

    pub fn die_of(signal: c_int) {
        // A core dump of this process would replace the program's.
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: The process is about to end, so nothing depends on these settings.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

#[cfg(windows)]
mod system {
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

    /// The console sends Ctrl+C to the program too, so this process only has to ignore it.
    pub fn leave_interrupts_to(_: &std::process::Child) {
        // SAFETY: No handler means that Ctrl+C is ignored.
        unsafe { SetConsoleCtrlHandler(None, 1) };
    }
}
