//! The summary, and writing the page. `page/test` looks inside the page.

use std::fs;

use crate::*;

#[test]
fn the_summary_gives_totals_heaps_and_pools() {
    let lines = lines(report(BEFORE, &[]));
    assert_eq!(
        lines[1..4],
        [
            "30.06 MiB in 9 allocations, within 48.00 MiB in 6 blocks",
            "17.94 MiB free in 7 ranges, 11% fragmented",
            "Trimming would give back 4.00 MiB, and defragmenting about 4.00 MiB more",
        ]
    );
    assert_eq!(
        table(&lines, "Heap"),
        ["0 DEVICE_LOCAL 30.06 MiB 48.00 MiB 48.00 MiB 819.20 MiB 6%"]
    );
    assert_eq!(
        table(&lines, "Pool"),
        [
            "Default, type 0 2 27.00 MiB 5.00 MiB 5.00 MiB 0% 0 B 0 B",
            "\"meshes - static\", type 0 3 3.00 MiB 9.00 MiB 4.00 MiB 22% 4.00 MiB 4.00 MiB",
            "Pool 1, type 0 1 64.00 KiB 3.94 MiB 3.94 MiB 0% 0 B 0 B",
        ]
    );
}

#[test]
fn consumers_are_grouped_by_name_largest_first() {
    assert_eq!(
        table(&lines(report(BEFORE, &["--merge-numbers", "--top=5"])), "Largest"),
        [
            "shadow map 1 16.00 MiB 53%",
            "albedo 2 8.00 MiB 27%",
            "mesh # 3 3.00 MiB 10%",
            "loading screen 1 2.00 MiB 7%",
            "(unnamed linear images) 1 1.00 MiB 3%",
            "... and 1 more 1 64.00 KiB 0%",
            "(--top lists more rows, and --merge-numbers joins some)",
        ]
    );
}

#[test]
fn names_are_indented_under_their_folders_and_add_up() {
    let mut dump = BEFORE.replace("mesh ", r"Content\\Meshes\\mesh ");
    dump = edited(&dump, "shadow map", r"Content\\Maps/Sun/shadow map");
    let output = String::from_utf8(report(dump, &["--top=7"]).stdout).unwrap();
    let outline: Vec<&str> =
        output.lines().skip_while(|line| !line.contains("consumers")).collect();
    assert_eq!(
        outline[2..],
        [
            r" Content\                           4  19.00 MiB    63%",
            r"   Maps/Sun/shadow map              1  16.00 MiB    53%",
            r"   Meshes\                          3   3.00 MiB    10%",
            r"     mesh 0                         1   1.00 MiB     3%",
            r"     ... and 2 more                 2   2.00 MiB     7%",
            r" albedo                             2   8.00 MiB    27%",
            r" loading screen                     1   2.00 MiB     7%",
            r" (unnamed linear images)            1   1.00 MiB     3%",
            r" ... and 1 more                     1  64.00 KiB     0%",
            r" (--top lists more rows, and --merge-numbers joins some)",
        ]
    );
}

#[test]
fn two_pools_of_one_name_are_told_apart() {
    let dump = edited(BEFORE, r#""Name": "1""#, r#""Name": "1 - meshes - static""#);
    let pools = table(&lines(report(dump, &[])), "Pool");
    assert!(pools[1].starts_with(r#""meshes - static", type 0 3 "#), "{pools:?}");
    assert!(pools[2].starts_with(r#""meshes - static" (2), type 0 1 "#), "{pools:?}");
}

#[test]
fn a_virtual_block_has_a_summary_too() {
    let lines = lines(report(include_str!("../dumps/virtual.json"), &[]));
    assert_eq!(table(&lines, "Pool"), ["Virtual block 1 400 B 600 B 400 B 33% 0 B 0 B"]);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let mut dump = BEFORE.to_owned();
    let places = ["shadow map", "static", "llvmpipe", "DEVICE_LOCAL"];
    for place in places {
        dump = edited(&dump, place, r"é\u001b[2J\u009b\r\n\u202e");
    }
    let output = lines(report(dump, &[])).concat();
    assert_eq!(output.matches(r"é\u{1b}[2J\u{9b}\r\n\u{202e}").count(), places.len());
    assert_refused(report(edited(BEFORE, "BUFFER", r"\u001b[2J"), &[]), r"\u{1b}[2J");
}

#[test]
fn a_long_name_keeps_both_its_ends() {
    let dump = edited(BEFORE, "shadow map", &format!("start{}end", "é".repeat(10_000)));
    let shortened = format!("start{}...{}end 1 16.00 MiB 53%", "é".repeat(33), "é".repeat(35));
    assert_eq!(table(&lines(report(dump, &[])), "Largest")[0], shortened);
}

#[test]
fn the_page_never_replaces_its_dump() {
    let dump = file(BEFORE);
    let output = tool().arg("report").arg(dump.path()).arg("-o").arg(dump.path()).output();
    assert_refused(output.unwrap(), "is the input itself");
    assert_eq!(fs::read_to_string(dump).unwrap(), BEFORE);
}

#[test]
fn a_bad_dump_leaves_an_earlier_page_alone() {
    let page = file("earlier");
    assert_refused(report("{", &["-o", page.path().to_str().unwrap()]), "cut off");
    assert_eq!(fs::read_to_string(page).unwrap(), "earlier");
}
