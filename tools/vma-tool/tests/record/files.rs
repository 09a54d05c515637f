//! Which files appear, and how the layer is switched on.

use std::fs;

use crate::gpu::Gpu;
use crate::{Recording, TRACE, messages, succeed};

const ONE_ALLOCATION: [&str; 2] = ["A 1 64 1 0", "E"];

fn allocate_once() {
    let gpu = Gpu::new();
    gpu.allocate(64).unwrap();
    gpu.destroy();
}

#[test]
fn each_device_that_allocates_has_a_trace() {
    let recording = Recording::of(|| {
        Gpu::new().destroy();
        let [first, second, _idle] = [(); 3].map(|()| Gpu::new());
        second.allocate(200).unwrap();
        first.allocate(100).unwrap();
        first.destroy();
        second.allocate(300).unwrap();
    });
    let messages = recording.run();
    assert_eq!(recording.files(), ["a game-2.trace", TRACE]);
    assert!(recording.files().iter().all(|name| messages.contains(name)), "{messages}");
    assert_eq!(recording.events(TRACE), ["A 1 100 1 0", "E"]);
    assert_eq!(recording.events("a game-2.trace"), ["A 1 200 1 0", "A 2 300 1 0", "E"]);
}

#[test]
fn the_variables_alone_record_each_process_from_any_folder() {
    let recording = Recording::of(allocate_once);
    let mut program = recording.program_with_variables();
    program.current_dir(std::env::temp_dir());
    for mut process in [(); 3].map(|()| program.spawn().unwrap()) {
        assert!(process.wait().unwrap().success());
    }
    assert_eq!(recording.files(), ["a game-2.trace", "a game-3.trace", TRACE]);
    for name in recording.files() {
        assert_eq!(recording.events(&name), ONE_ALLOCATION);
    }
}

#[test]
fn the_program_runs_when_there_is_nowhere_to_write() {
    let recording = Recording::of(allocate_once);
    let mut program = recording.program_with_variables();
    let output = succeed(program.env("VMA_RS_TRACE", "absent/x.trace"));
    assert!(messages(&output).contains("cannot record to \"absent/x.trace\""));
    assert_eq!(messages(&succeed(program.env_remove("VMA_RS_TRACE"))), "");
    assert!(recording.files().is_empty());
}

#[cfg(unix)]
#[test]
fn the_program_runs_on_when_the_trace_can_grow_no_more() {
    let recording = Recording::of(|| {
        // SAFETY: Writes past this size now fail, as on a full disk.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 500, rlim_max: 500 });
        }
        let gpu = Gpu::new();
        (0..100).for_each(|_| _ = gpu.allocate(64).unwrap());
        gpu.destroy();
    });
    assert_eq!(recording.run().matches("ends early").count(), 1);
    let survey = vma_trace::survey(fs::File::open(recording.path(TRACE)).unwrap()).unwrap();
    assert!(survey.is_cut_short && survey.events > 10);
}

#[test]
fn the_loader_still_looks_where_it_did() {
    let recording = Recording::of(|| {});
    let check = |variable: &str, value, expected: &str| {
        let output = succeed(recording.tool(&["-o", TRACE, "--print-env"]).env(variable, value));
        let printed = String::from_utf8(output.stdout).unwrap().replace(';', ":");
        assert!(printed.starts_with(&format!("{variable}={expected}:")), "{printed}");
    };
    check("VK_IMPLICIT_LAYER_PATH", "mine", "mine");
    if cfg!(windows) {
        check("VK_ADD_IMPLICIT_LAYER_PATH", "mine", "mine");
    } else {
        check("XDG_CONFIG_DIRS", "mine", "mine");
        check("XDG_CONFIG_DIRS", "", "/etc/xdg");
    }
}

#[test]
fn earlier_traces_are_kept() {
    let recording = Recording::of(allocate_once);
    fs::write(recording.path(TRACE), "first").unwrap();
    fs::write(recording.path("a game-2.trace"), "second").unwrap();
    assert!(!recording.run().contains("a game-2.trace"));
    assert_eq!(recording.events(TRACE), ONE_ALLOCATION);
    assert_eq!(fs::read(recording.path("a game.trace.old")).unwrap(), b"first");
    assert_eq!(fs::read(recording.path("a game-2.trace")).unwrap(), b"second");
}

#[test]
fn a_program_without_vulkan_gets_a_warning() {
    let recording = Recording::of(|| {});
    assert!(recording.run().contains("nothing was recorded"));
    assert!(recording.files().is_empty());
}

#[test]
fn a_bad_command_is_refused_and_changes_no_file() {
    let recording = Recording::of(|| {});
    fs::write(recording.path(TRACE), "first").unwrap();
    for (trace, cause) in [
        (TRACE, "cannot run no-such-program"),
        ("absent/x.trace", "cannot write absent/x.trace"),
        (".", "not a regular file"),
        ("x.trace.xz", "compress it afterwards"),
    ] {
        let output = recording.tool(&["-o", trace, "--", "no-such-program"]).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(messages(&output).contains(cause), "{}", messages(&output));
    }
    assert_eq!(recording.files(), [TRACE]);
    assert_eq!(fs::read(recording.path(TRACE)).unwrap(), b"first");
}

#[test]
fn a_missing_layer_is_named_and_the_old_trace_is_kept() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (tool, trace) = (folder.path().join("alone.exe"), folder.path().join(TRACE));
    fs::hard_link(env!("CARGO_BIN_EXE_vma-tool"), &tool).unwrap();
    fs::write(&trace, "an earlier recording").unwrap();

    let output = std::process::Command::new(tool)
        .args(["record", "-o"])
        .arg(&trace)
        .arg("game")
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && complaint.contains("-p vma-layer"), "{complaint}");
    assert_eq!(fs::read(trace).unwrap(), b"an earlier recording");
}
