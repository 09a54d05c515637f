//! `report` for a trace. `page/test` looks inside its page.

use crate::*;

/// Two resources alias in the first memory object, and the second is freed under its resource.
const TRACE: &str = "\
vma-trace 1
device 1 64 4096 Test GPU
heap 1048576 1
type 0 1
0 0 U 0 819200 0
1000 0 A 1 8192 0 0
1000 0 B 1 4096 16 4096 128 0
1000 0 N 1 meshes/rock 1
1000 0 b 1 1 0
2000 0 I 2 4096 16 1 37 32 32 1 1 1 1 0 4 0
2000 0 b 2 1 2048
3000 0 A 2 2048 0 1
3000 0 B 3 2048 16 2048 1 0
3000 0 b 3 2 0
3000 0 F 2
3000 0 X 2097152 0 -2
4000 0 U 0 409600 8192
5000 0 D 2
6000 0 E
";

#[test]
fn the_summary_of_a_trace_gives_peaks_failures_and_leaks() {
    let lines = lines(report(TRACE, &[]));
    assert_eq!(
        lines[..3],
        [
            "Recorded on Test GPU",
            "0 frames in 0.006 s, 0 of them slow; 1 failed allocation",
            "At 0.003 s, vkAllocateMemory returned ERROR_OUT_OF_DEVICE_MEMORY for 2.00 MiB in heap 0 \
             (memory type 0)",
        ]
    );
    assert_eq!(table(&lines, "Heap"), ["0 DEVICE_LOCAL 8.00 KiB 10.00 KiB 8.00 KiB 400.00 KiB"]);
    assert_eq!(
        table(&lines, "Largest consumers at 0.003 s"),
        [
            "meshes/rock 1 1 4.00 KiB 40%",
            "R8G8B8A8_UNORM image 32x32 1 4.00 KiB 40%",
            "Buffer for TRANSFER_SRC 1 2.00 KiB 20%",
        ]
    );
    assert_eq!(table(&lines, "Never freed"), ["meshes/rock 1 1 4.00 KiB 100%"]);
}

#[test]
fn a_frame_is_slow_by_comparison_with_those_before_it() {
    let slow_frames = |lengths: &[u64]| {
        let ends = [0].iter().chain(lengths).scan(0, |time, length| {
            *time += length;
            Some(format!("{time} 0 P\n"))
        });
        let totals = lines(report(ends.collect::<String>(), &[])).remove(1);
        totals.split([',', ' ']).nth(6).unwrap().to_owned()
    };
    let after_steady = |usual, last| slow_frames(&[[usual; 40].as_slice(), &[last]].concat());
    assert_eq!(after_steady(16_000, 32_000), "1");
    assert_eq!(after_steady(16_000, 31_000), "0");
    assert_eq!(after_steady(1000, 5000), "0");
    // A lasting change of pace becomes the usual one.
    assert_eq!(slow_frames(&[[16_000; 100], [50_000; 100]].concat()), "16");
}

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let expected = lines(report(TRACE, &[]));
    for form in [TRACE.replace('\n', "\r\n"), format!("\u{feff}{TRACE}"), format!("\n# a\n{TRACE}")]
    {
        assert_eq!(lines(report(&form, &[])), expected, "{form}");
    }
}

#[test]
fn a_trace_that_is_cut_short_gives_what_it_has() {
    let output = report(&TRACE[..TRACE.find(" D 2").unwrap()], &[]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("cut short after 0.004 s"));
    let summary = String::from_utf8(output.stdout).unwrap();
    assert!(summary.split_once("Never freed").unwrap().1.contains("32x32"), "{summary}");
}

#[test]
fn an_inconsistent_trace_is_refused_with_its_line() {
    assert_refused(report(edited(TRACE, "D 2", "D 7"), &[]), "line 18: there is no resource 7");
    let vast: String = (0..257).map(|id| format!("0 0 A {id} {} 0 0\n", 1u64 << 48)).collect();
    assert_refused(report(vast, &[]), "line 257: a heap holds more than 64.00 PiB");
}

#[test]
fn diff_says_that_a_trace_is_no_dump() {
    let (dump, trace) = (file(BEFORE), file(TRACE));
    let output = tool().arg("diff").args([dump.path(), trace.path()]).output().unwrap();
    assert_refused(output, "is a trace, not a dump");
}
