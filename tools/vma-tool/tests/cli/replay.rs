//! `replay`. What holds whatever the pool policy is shown with resources that must be dedicated.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::*;

const MIB: u64 = 1 << 20;

/// For four seconds a memory object of 64 MiB, and for the first of them a buffer of 16 MiB in it.
const OVERSIZED: &str = "\
0 0 B 1 16777216 256 16777216 128 0 15 2
0 0 A 1 67108864 0 0
0 0 b 1 1 0
500000 0 P
1000000 0 D 1
4000000 0 F 1
";

fn replay(trace: impl AsRef<[u8]>, options: &[&str]) -> Output {
    tool().arg("replay").arg(file(trace).path()).args(options).output().unwrap()
}

fn json(trace: impl AsRef<[u8]>, options: &[&str]) -> Value {
    let output = replay(trace, &[options, &["--json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_program_and_the_library_stand_side_by_side() {
    let lines = lines(replay(OVERSIZED, &[]));
    assert_eq!(lines[0], "1 resource and 1 frame in 4.0 s");
    assert_eq!(
        table(&lines, "As recorded vma-rs")[..10],
        [
            "Held at the peak 64.00 MiB 16.00 MiB 75% less",
            "Live at the peak 16.00 MiB 16.00 MiB",
            "Waste at the peak 48.00 MiB 0 B 100% less",
            "Held on average 64.00 MiB 4.00 MiB 94% less",
            "Live on average 4.00 MiB 4.00 MiB",
            "Waste on average 60.00 MiB 0 B 100% less",
            "Most memory objects 1 1 same",
            "vkAllocateMemory calls 1 1 same",
            "vkFreeMemory calls 1 1 same",
            "Failures 0 0 same",
        ]
    );
}

#[test]
fn a_worse_figure_is_called_worse() {
    let second = "0 0 B 2 16777216 256 16777216 128 0 15 2\n0 0 b 2 1 16777216\n500000";
    let lines = lines(replay(edited(OVERSIZED, "500000", second), &[]));
    assert!(lines.contains(&"vkAllocateMemory calls 1 2 100% worse".to_owned()), "{lines:#?}");
}

#[test]
fn a_figure_that_more_than_doubles_is_given_as_a_difference() {
    let mut trace = String::from("0 0 A 1 67108864 0 0\n");
    for id in 1..=4 {
        writeln!(trace, "0 0 B {id} 16777216 256 16777216 128 0 15 2").unwrap();
        writeln!(trace, "0 0 b {id} 1 {}", (id - 1) * 16 * MIB).unwrap();
    }
    let lines = lines(replay(trace, &[]));
    assert!(lines.contains(&"vkAllocateMemory calls 1 4 worse by 3".to_owned()), "{lines:#?}");
}

#[test]
fn memory_calls_are_charged_and_not_waited_for() {
    // Waiting would take an hour: host memory costs 400 µs a MiB to allocate and 72 µs to free.
    let mut trace = format!("0 0 A 1 {} 1 0\n", 8192 * MIB);
    for _ in 0..1000 {
        let size = 8192 * MIB;
        writeln!(trace, "0 0 B 1 {size} 256 {size} 1 0 2 2\n0 0 b 1 1 0\n0 0 D 1\n0 0 P").unwrap();
    }
    let replayed = &json(trace, &[])["replayed"];
    let per_frame = (750.0 + 472.0 * 8192.0) / 1e6;
    let (in_all, slowest) = (replayed["timeInCalls"].as_f64(), replayed["slowestFrame"].as_f64());
    assert!((1000.0..1100.0).contains(&(in_all.unwrap() / per_frame)), "{in_all:?}");
    assert!((1.0..100.0).contains(&(slowest.unwrap() / per_frame)), "{slowest:?}");
}

#[test]
fn spare_blocks_expire_by_the_recorded_time() {
    let frees = |microseconds_a_frame: u64| {
        let mut trace = format!("0 0 A 1 {} 0 0\n", 24 * MIB);
        for _burst in 0..2 {
            for id in 0..24 {
                writeln!(trace, "0 0 B {id} {MIB} 256 {MIB} 128 0\n0 0 b {id} 1 {}", id * MIB)
                    .unwrap();
            }
            (0..24).for_each(|id| writeln!(trace, "0 0 D {id}").unwrap());
        }
        (0..1000)
            .for_each(|frame| writeln!(trace, "{} 0 P", frame * microseconds_a_frame).unwrap());
        json(trace, &[])["replayed"]["driverFrees"].as_u64().unwrap()
    };
    assert!(frees(1_000_000) > frees(1));
}

#[test]
fn the_recorded_device_is_the_one_simulated() {
    let on_heap_of = |size: u64| {
        let header = format!("vma-trace 1\ndevice 1 64 4096 Small\nheap {size} 1\ntype 0 1\n");
        json(format!("{header}{OVERSIZED}4000000 0 E\n"), &[])["replayed"]["failures"].take()
    };
    assert_eq!(on_heap_of(64 * MIB), 0);
    assert_eq!(on_heap_of(8 * MIB), 1);
}

#[test]
fn a_trace_that_is_cut_short_is_replayed_with_a_note() {
    let output = replay(&OVERSIZED[..OVERSIZED.len() - 1], &[]);
    let note = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success());
    assert!(note.contains("cut short; the figures cover its first 1.0 s"), "{note}");
    assert!(output.stdout.starts_with(b"1 resource and 1 frame in 1.0 s"));
}

#[test]
fn what_is_no_sound_trace_is_refused() {
    assert_refused(replay(BEFORE, &[]), "this is not a trace");
    assert_refused(replay(edited(OVERSIZED, "D 1", "D 2"), &[]), "line 5: there is no resource 2");
    assert_refused(tool().args(["replay", "."]).output().unwrap(), ".: ");
}

fn refusing_library(folder: &Path, options: &[&str]) -> PathBuf {
    let library = folder.join("refusing.library");
    let status = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "tests/libraries/refusing.rs", "-o"])
        .arg(&library)
        .args(options)
        .status();
    assert!(status.unwrap().success());
    library
}

#[test]
fn another_library_can_be_used() {
    let folder = tempfile::tempdir().unwrap();
    let with = |library: PathBuf| replay(OVERSIZED, &["--library", library.to_str().unwrap()]);

    let lines = lines(with(refusing_library(folder.path(), &[])));
    let rows = table(&lines, "As recorded refusing.library");
    assert!(rows.contains(&"Failures 0 1 worse by 1".to_owned()), "{rows:#?}");
    assert_eq!(lines.last().unwrap(), "Some requests failed, so the replay had less to hold.");

    let incomplete = refusing_library(folder.path(), &["--cfg=incomplete"]);
    assert_refused(with(incomplete), "it does not export vmaUnmapMemory");
    assert_refused(with(folder.path().join("absent")), "absent as the library");
}

#[test]
fn a_real_program_replays_on_both_drivers() {
    let trace = include_bytes!("../../../../benches/traces/ncnn.trace.xz");
    for (options, real) in [(&[][..], false), (&["--gpu"], true)] {
        let report = json(trace, options);
        let peak = |side: &str, key: &str| report[side][key].as_u64().unwrap();
        assert_eq!((&report["resources"], report["gpu"].is_string()), (&512.into(), real));
        assert_eq!(report["recorded"]["timeInCalls"].is_null(), real);
        assert_eq!(peak("replayed", "failures"), 0);
        assert!(peak("replayed", "peakLive").abs_diff(peak("recorded", "peakLive")) < MIB);
        assert!(peak("replayed", "peakHeld") >= peak("replayed", "peakLive"));
    }
}

#[test]
fn a_buffer_stands_in_for_an_image_that_the_gpu_cannot_create() {
    // The second has a format of an extension, and the third more levels than its size allows.
    let trace = "\
        0 0 A 1 3145728 0 0\n\
        0 0 I 1 1048576 64 1 37 512 512 1 1 1 1 0 6 0\n0 0 b 1 1 0\n\
        0 0 I 2 1048576 64 1 1000156003 512 512 1 1 1 1 0 6 0\n0 0 b 2 1 1048576\n\
        0 0 I 3 1048576 64 1 37 512 512 1 11 1 1 0 6 0\n0 0 b 3 1 2097152\n";
    let report = json(trace, &["--gpu"]);
    assert_eq!((&report["substitutes"], &report["replayed"]["failures"]), (&2.into(), &0.into()));
    assert!(report["replayed"]["peakLive"].as_u64().unwrap() >= 3 * MIB);
}
