//! Reading, writing and surveying traces. vma-tool's tests replay them, since it has the library.

use std::time::Duration;

use vma_trace::format::{Event, Reader, Record, Writer};
use vma_trace::survey;

/// Every kind of line of version 1. Later releases must still read this.
const VERSION_1: &str = "\
vma-trace 1
device 1024 64 4096 Some GPU
heap 8589934592 1
heap 17179869184 0
type 0 1
type 1 6
0 0 B 1 1024 256 1000 130 0
1 0 I 2 4096 1024 1 37 32 16 1 3 2 4 0 6 8 1 2
2 7 A 1 8192 1 0
3 7 b 1 1 256
4 0 N 1 the  crane's 5 ü
5 0 M 1
6 0 X 1073741824 0 -2
7 0 U 1 2000 1000
8 0 S
9 0 P
10 0 D 1
11 0 F 1
12 0 E
";

const COMPRESSED: &[u8] = include_bytes!("../../../benches/traces/mpv.trace.xz");

/// The records, and whether the trace is cut short.
fn read(trace: &[u8]) -> anyhow::Result<(Vec<Record>, bool)> {
    let mut reader = Reader::new(trace)?;
    let records = std::iter::from_fn(|| reader.read().transpose()).collect::<Result<_, _>>()?;
    Ok((records, reader.is_cut_short()))
}

fn written(records: &[Record]) -> String {
    let mut bytes = Vec::new();
    let reader = Reader::new(VERSION_1.as_bytes()).unwrap();
    let mut writer = Writer::new(&mut bytes, reader.device()).unwrap();
    records.iter().for_each(|record| writer.write(record).unwrap());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn what_is_read_is_written_back_unchanged() {
    let (records, cut_short) = read(VERSION_1.as_bytes()).unwrap();
    assert!(!cut_short);
    assert_eq!(
        records[3],
        Record { time: 3, thread: 7, event: Event::Bind { id: 1, memory: 1, offset: 256 } }
    );
    assert_eq!(written(&records), VERSION_1);
}

#[test]
fn the_writer_keeps_any_name_and_any_order_of_times_readable() {
    let named = |time, name: &str| Record {
        time,
        thread: 0,
        event: Event::Name { id: 1, name: name.into() },
    };
    let long = "€".repeat(100_000);
    let text = written(&[named(5, "a\n6 0 P\r"), named(4, &long), named(6, "")]);
    let (records, _) = read(text.as_bytes()).unwrap();
    assert_eq!(records, [named(5, "a 6 0 P "), named(5, &long[..65_280]), named(6, "")]);
}

#[test]
fn a_trace_that_an_editor_saved_reads_the_same() {
    let saved = format!("\u{feff}# A comment\n\n{VERSION_1}\n").replace('\n', "\r\n");
    assert_eq!(read(saved.as_bytes()).unwrap(), read(VERSION_1.as_bytes()).unwrap());
}

#[test]
fn a_trace_cut_at_any_byte_gives_its_whole_lines() {
    let (all, _) = read(VERSION_1.as_bytes()).unwrap();
    let header = VERSION_1.find("0 0 B").unwrap();
    for length in header..VERSION_1.len() {
        let start = &VERSION_1.as_bytes()[..length];
        let lines = start[header..].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(read(start).unwrap(), (all[..lines].to_vec(), true), "cut at {length}");
    }
}

#[test]
fn a_compressed_trace_that_is_cut_gives_what_it_has() {
    let whole = include_bytes!("../../../benches/traces/supertuxkart.trace.xz");
    let (all, cut_short) = read(whole).unwrap();
    assert!(!cut_short);
    let (start, cut_short) = read(&whole[..whole.len() * 3 / 4]).unwrap();
    assert!(cut_short && start.len() > all.len() / 2 && all.starts_with(&start));
}

#[track_caller]
fn assert_refused(trace: impl AsRef<[u8]>, cause: &str) {
    let error = survey(trace.as_ref()).err().expect("the trace was accepted");
    let message = format!("{error:#}");
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

#[test]
fn a_foreign_file_is_refused() {
    assert_refused("", "the file is empty");
    assert_refused("{\n  \"General\": {}\n}\n", "this is not a trace: line 1");
    assert_refused("# A heading\n", "this is not a trace");
    assert_refused("one unfinished line", "this is not a trace");
    assert_refused([0; 100_000], "this is not a trace: line 1: it is longer than 65536 bytes");
    assert_refused("vma-trace 2\n", "version 2, and this program reads up to version 1");
    let mut damaged = COMPRESSED.to_vec();
    damaged[10] ^= 1;
    assert_refused(damaged, "the file is damaged");
}

#[test]
fn an_inconsistent_trace_is_refused_at_its_line() {
    for (from, to, cause) in [
        ("type 1 6", "type 2 6", "line 6: there is no heap 2"),
        ("type 0 1\ntype 1 6\n", "", "the device has no memory types"),
        ("1024 256 1000", "1024 48 1000", "line 7: the alignment, 48, is not a power of two"),
        ("1024 256 1000", "1024 256 0", "line 7: resource 1 has a size of 0"),
        ("1024 256 1000", "768 256 1000", "line 7: resource 1 exceeds its required size"),
        ("1000 130 0", "1000 130", "line 7: the set of flags is missing"),
        ("I 2", "I 1", "line 8: resource 1 exists already"),
        ("8192 1 0", "8192 2 0", "line 9: there is no memory type 2"),
        ("8192 1 0", "-1 1 0", "line 9: \"-1\" is not a valid size"),
        ("8192 1 0", "18446744073709551615 1 0", "line 9: memory object 1 is larger than"),
        ("b 1 1 256", "b 3 1 256", "line 10: there is no resource 3"),
        ("b 1 1 256", "b 1 2 256", "line 10: there is no memory object 2"),
        ("b 1 1 256", "b 1 1 7424", "line 10: resource 1 reaches past the end"),
        ("M 1", "b 1 1 0", "line 12: resource 1 is bound already"),
        ("M 1", "A 1 64 0 0", "line 12: memory object 1 exists already"),
        ("U 1", "U 2", "line 14: there is no heap 2"),
        ("8 0 S", "6 0 S", "line 15: the time goes back from 7 to 6"),
        ("8 0 S", "8 0 Q", "line 15: \"Q\" is not a kind of event"),
        ("8 0 S", "8 0 S 1", "line 15: \"1\" follows the last field"),
        ("F 1", "D 1", "line 18: there is no resource 1"),
    ] {
        assert!(VERSION_1.contains(from));
        assert_refused(VERSION_1.replacen(from, to, 1), cause);
    }
}

#[test]
fn the_survey_weighs_levels_by_time_and_leaves_aliases_out() {
    let trace = "\
        0 0 A 1 4000 0 0\n0 0 B 1 1000 1 1000 1 0\n0 0 b 1 1 0\n\
        10 0 B 2 900 1 900 1 0\n10 0 b 2 1 0\n10 0 B 3 700 1 700 1 0\n\
        20 0 B 4 2000 1 2000 1 0\n20 0 b 4 1 1000\n\
        30 0 D 1\n50 0 F 1\n100 0 D 4\n";
    let survey = survey(trace.as_bytes()).unwrap();
    let figures = survey.recorded;
    assert_eq!((survey.resources, survey.aliases), (2, 1));
    assert_eq!((figures.held.peak(), figures.held.mean()), (4000, 2000));
    // Resource 4 ends with its memory: (1000 × 30 + 2000 × 30) ÷ 100.
    assert_eq!((figures.live.peak(), figures.live.mean()), (3000, 900));
    assert_eq!((figures.peak_waste(), figures.mean_waste()), (1000, 1100));
}

#[test]
fn submits_end_frames_only_in_a_trace_without_presents() {
    let trace = "0 0 A 1 1048576 0 0\n1 0 S\n2 0 A 2 2097152 1 0\n3 0 S\n4 0 F 1\n4 0 F 2\n";
    let times = |trace: &str| {
        let time = survey(trace.as_bytes()).unwrap().recorded.time;
        [time.in_all, time.slowest_frame]
    };
    let (device, host, frees) = (120 + 19, 250 + 2 * 400, 80 + 15 + 500 + 2 * 72);
    let in_all = device + host + frees;
    assert_eq!(times(trace), [in_all, host].map(Duration::from_micros));
    assert_eq!(times(&format!("{trace}5 0 P\n")), [in_all; 2].map(Duration::from_micros));
}
