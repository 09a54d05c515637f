//! Comparing two dumps.

use crate::*;

fn diff(before: &str, after: &str, options: &[&str]) -> Output {
    let (before, after) = (file(before), file(after));
    tool().arg("diff").args([before.path(), after.path()]).args(options).output().unwrap()
}

#[test]
fn growth_is_listed_by_pool_and_by_name() {
    let lines = lines(diff(BEFORE, AFTER, &["--merge-numbers"]));
    assert_eq!(
        table(&lines, "Total"),
        [
            "Allocations 30.06 MiB 31.12 MiB +1.06 MiB 9 -> 12",
            "Blocks 48.00 MiB 48.00 MiB +0 B 6 -> 6"
        ]
    );
    assert_eq!(
        table(&lines, "Pool"),
        [
            "Default, type 0 27.00 MiB 28.00 MiB +1.00 MiB 5 -> 7",
            "Pool 1, type 0 64.00 KiB 128.00 KiB +64.00 KiB 1 -> 2",
        ]
    );
    assert_eq!(
        table(&lines, "Grew"),
        [
            "particles # Default, type 0 0 B 3.00 MiB +3.00 MiB 0 -> 3",
            "uniforms Pool 1, type 0 64.00 KiB 128.00 KiB +64.00 KiB 1 -> 2",
        ]
    );
    assert_eq!(
        table(&lines, "Shrank"),
        ["loading screen Default, type 0 2.00 MiB 0 B -2.00 MiB 1 -> 0"]
    );
}

#[test]
fn the_greatest_loss_comes_first() {
    let shrank = table(&lines(diff(AFTER, BEFORE, &[])), "Shrank");
    let names: Vec<_> = shrank.iter().map(|row| &row[..8]).collect();
    assert_eq!(names, ["particle", "particle", "particle", "uniforms"]);
}

#[test]
fn the_rows_that_are_left_out_are_summed() {
    let grew = table(&lines(diff(BEFORE, AFTER, &["--top=1"])), "Grew");
    assert_eq!(grew[1], "... and 3 more 64.00 KiB 2.12 MiB +2.06 MiB 1 -> 4");
}

#[test]
fn a_named_pool_is_the_same_pool_in_another_position() {
    let moved = edited(BEFORE, "0 - meshes", "7 - meshes");
    assert_eq!(lines(diff(BEFORE, &moved, &[]))[3..], ["", "Nothing grew."]);
}

#[test]
fn dumps_of_different_devices_are_compared_with_a_warning() {
    let output = diff(BEFORE, &edited(AFTER, "llvmpipe", "Another"), &[]);
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("different devices"));
}

#[test]
fn the_faulty_one_of_the_two_dumps_is_named() {
    let (good, bad) = (file(BEFORE), file(&AFTER[..100]));
    let output = tool().arg("diff").args([good.path(), bad.path()]).output().unwrap();
    assert_refused(output, &format!("{}: the dump is cut off", bad.path().display()));
}
