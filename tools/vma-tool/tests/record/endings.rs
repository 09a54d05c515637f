//! However the program ends, its status comes back and its trace can be read.

use std::io::{BufRead, BufReader};
#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, Command};
use std::thread;
use std::time::Duration;

use crate::gpu::Gpu;
use crate::{Recording, TRACE, driver};

const ALLOCATION: &str = "A 1 64 1 0";

fn allocate_and_wait() {
    Gpu::new().allocate(64).unwrap();
    println!("ready");
    thread::sleep(Duration::from_secs(60));
}

fn start_until_ready(mut command: Command) -> Child {
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("ready")));
    child
}

#[test]
fn an_exit_without_cleaning_up_passes_its_status_on_and_completes_the_trace() {
    let recording = Recording::of(|| {
        Gpu::new().allocate(64).unwrap();
        process::exit(42);
    });
    assert_eq!(recording.recorded_program().output().unwrap().status.code(), Some(42));
    assert_eq!(recording.events(TRACE), [ALLOCATION, "E"]);
}

#[test]
fn a_crash_right_after_a_failed_allocation_keeps_the_failure() {
    let recording = Recording::of(|| {
        let gpu = Gpu::new();
        gpu.allocate(64).unwrap();
        assert!(gpu.allocate(2 * driver::HEAP_SIZE).is_err());
        process::abort();
    });
    let alone = recording.program_with_variables().output().unwrap().status;
    let recorded = recording.recorded_program().output().unwrap().status;
    assert!(!recorded.success());
    #[cfg(unix)]
    assert_eq!(recorded.signal(), Some(libc::SIGABRT));
    assert_eq!(recorded.code(), alone.code());
    assert_eq!(recording.events(TRACE), [ALLOCATION, "X 2097152 1 -2"]);
}

#[test]
fn a_kill_keeps_what_happened_a_second_before() {
    let recording = Recording::of(allocate_and_wait);
    let mut program = start_until_ready(recording.program_with_variables());
    thread::sleep(Duration::from_secs(1));
    program.kill().unwrap();
    program.wait().unwrap();
    assert_eq!(recording.events(TRACE), [ALLOCATION]);
}

#[test]
fn a_device_that_outlives_its_instance_has_a_complete_trace() {
    let recording = Recording::of(|| {
        let gpu = Gpu::new();
        gpu.allocate(64).unwrap();
        gpu.destroy_only_the_instance();
        // Long enough for a thread that was left in an unloaded layer to crash.
        thread::sleep(Duration::from_millis(300));
    });
    recording.run();
    assert_eq!(recording.events(TRACE), [ALLOCATION, "E"]);
}

/// Windows runs a program's own exit handlers before those of its libraries, or not at all.
#[cfg(unix)]
#[test]
fn what_a_static_destructor_frees_is_no_leak() {
    use std::sync::OnceLock;

    static STATE: OnceLock<(Gpu, ash::vk::DeviceMemory)> = OnceLock::new();
    extern "C" fn destructor() {
        let (gpu, memory) = STATE.get().unwrap();
        // SAFETY: The memory is live.
        unsafe { gpu.device.free_memory(*memory, None) };
    }
    let recording = Recording::of(|| {
        // SAFETY: The function is part of the program. It runs after the layer's own handler.
        unsafe { libc::atexit(destructor) };
        let gpu = Gpu::new();
        let memory = gpu.allocate(64).unwrap();
        STATE.get_or_init(|| (gpu, memory));
    });
    recording.run();
    assert_eq!(recording.events(TRACE), [ALLOCATION, "F 1", "E"]);
}

#[cfg(unix)]
#[test]
fn a_forked_child_writes_nothing_to_its_parents_trace() {
    let recording = Recording::of(|| {
        let gpu = Gpu::new();
        gpu.allocate(64).unwrap();
        // SAFETY: The child only exits.
        unsafe {
            match libc::fork() {
                0 => libc::exit(0),
                child => libc::waitpid(child, &mut 0, 0),
            }
        };
        gpu.destroy();
    });
    recording.run();
    assert_eq!(recording.events(TRACE), [ALLOCATION, "E"]);
}

#[cfg(unix)]
#[test]
fn a_request_to_stop_reaches_the_program() {
    let recording = Recording::of(allocate_and_wait);
    let tool = start_until_ready(recording.recorded_program());
    // SAFETY: The process is this test's child, and has not been waited for.
    unsafe { libc::kill(tool.id().cast_signed(), libc::SIGTERM) };
    let output = tool.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGTERM));
    // The tool outlived the program.
    assert!(crate::messages(&output).contains(TRACE));
}
