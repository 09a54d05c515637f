//! Dumps as people save them, and files that are no dumps.

use crate::*;

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let dump = edited(BEFORE, "albedo", "café");
    let marked = format!("\u{feff}{dump}");
    let parsed: serde_json::Value = serde_json::from_str(&dump).unwrap();
    let forms = [
        ("Windows line ends", dump.replace('\n', "\r\n").into_bytes()),
        ("a byte order mark", marked.clone().into_bytes()),
        ("UTF-16", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("one line, with sorted keys", parsed.to_string().into_bytes()),
        ("escaped letters", dump.replace('é', r"\u00e9").into_bytes()),
    ];
    let expected = lines(report(&dump, &[]));
    for (form, bytes) in forms {
        assert_eq!(lines(report(bytes, &[])), expected, "{form}");
    }
}

#[test]
fn a_name_that_is_not_utf8_does_not_spoil_the_dump() {
    let (head, tail) = BEFORE.split_once("shadow map").unwrap();
    let dump = [head.as_bytes(), b"caf\xe9", tail.as_bytes()].concat();
    assert_eq!(table(&lines(report(dump, &[])), "Largest")[0], "caf\u{fffd} 1 16.00 MiB 53%");
}

#[test]
fn a_dump_cut_off_anywhere_is_called_so() {
    for length in (1..BEFORE.len()).step_by(37) {
        assert_refused(report(&BEFORE[..length], &[]), "cut off");
        assert_refused(report(format!("{}\r\n", &BEFORE[..length]), &[]), "cut off");
    }
}

#[test]
fn a_summary_is_refused_with_the_call_that_gives_details() {
    let output = report(include_str!("../dumps/summary.json"), &[]);
    assert_refused(output, "call vmaBuildStatsString with detailedMap = VK_TRUE");
    let output = report(r#"{"Stats": {"AllocationCount": 2}}"#, &[]);
    assert_refused(output, "call vmaBuildVirtualBlockStatsString with detailedMap");
}

#[test]
fn foreign_files_are_refused_with_the_cause() {
    let nested = format!(r#"{{"a": {0}{1}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (contents, cause) in [
        (" \n", "the file is empty"),
        ("<!doctype html>", "not valid JSON: expected value at line 1"),
        (&BEFORE.repeat(2), "not valid JSON: trailing characters"),
        ("[]", "not a statistics dump"),
        (r#"{"name": "a package"}"#, "not a statistics dump"),
        (r#"{"Total": {"Allocations": 1}}"#, "not a statistics dump"),
        (&nested, "not a statistics dump"),
        (&edited(BEFORE, "Vulkan", "Direct3D 12"), "`Direct3D 12`, expected `Vulkan`"),
    ] {
        assert_refused(report(contents, &[]), cause);
    }
}

#[test]
fn impossible_dumps_are_refused_with_the_place() {
    for (from, to, cause) in [
        (
            r#""Offset": 4194304"#,
            r#""Offset": 4194303"#,
            "Default, type 0, block 0: the allocation at offset 4194303 overlaps",
        ),
        (
            r#""Size": 65536"#,
            r#""Size": 4194305"#,
            "Pool 1, type 0, block 0: the allocation at offset 0 runs past",
        ),
        (r#""Offset": 4194304"#, r#""Offset": 18446744073709551615"#, "runs past"),
        (r#""Size": 16777216"#, r#""Size": 18446744073709551615"#, "more than 2^64 bytes"),
        (r#""Size": 65536"#, r#""Size": -1"#, "integer `-1`, expected u64 at line"),
        (
            r#""TotalBytes": 4194304"#,
            r#""TotalBytes": 419430400"#,
            "block 0: TotalBytes is 419430400, but the block's ranges end at 4194304",
        ),
        (
            r#""FREE", "Size": 1048576"#,
            r#""FREE", "Size": 1048577"#,
            "overlaps the range before it",
        ),
        ("Type 0", "Type 1", "memory type 0, which no heap lists"),
    ] {
        assert_refused(report(edited(BEFORE, from, to), &[]), cause);
    }
}

#[test]
fn totals_that_disagree_with_the_list_are_pointed_out() {
    for (from, to, warning) in [
        (r#""AllocationCount": 9"#, r#""AllocationCount": 10"#, "10 allocations but lists 9"),
        (r#""Size": 16777216"#, r#""Size": 16777217"#, "bytes of blocks but lists 50,331,649"),
    ] {
        let output = report(edited(BEFORE, from, to), &[]);
        assert!(output.status.success());
        assert!(String::from_utf8(output.stderr).unwrap().contains(warning), "{warning}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_memory_limit_has_no_room_for_is_refused() {
    let sparse = file("");
    sparse.as_file().set_len(300 << 20).unwrap();
    let limited = Command::new("sh")
        .args(["-c", r#"ulimit -v 200000 && exec "$0" report "$1""#])
        .args([tool().get_program(), sparse.path().as_os_str()])
        .output();
    assert_refused(limited.unwrap(), "out of memory");
}

#[test]
fn a_file_over_the_size_limit_is_refused() {
    let sparse = file("");
    sparse.as_file().set_len((1 << 30) + 1).unwrap();
    assert_refused(tool().arg("report").arg(sparse.path()).output().unwrap(), "limit of 1 GiB");
}
