//! Runs the program as its users do. VMA 3.3 wrote the files in `tests/dumps` on lavapipe, but
//! for those that `versions.rs` describes.

mod diff;
mod info;
mod input;
mod replay;
mod report;
mod traces;
mod versions;

use std::process::{Command, Output};

use tempfile::NamedTempFile;

const BEFORE: &str = include_str!("../dumps/before.json");
const AFTER: &str = include_str!("../dumps/after.json");

fn tool() -> Command {
    Command::new(env!("CARGO_BIN_EXE_vma-tool"))
}

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

fn report(dump: impl AsRef<[u8]>, options: &[&str]) -> Output {
    tool().arg("report").arg(file(dump).path()).args(options).output().unwrap()
}

/// `text` with the first `from` replaced, which must be there.
fn edited(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from} is not in the dump");
    text.replacen(from, to, 1)
}

/// The lines of a run that succeeded without warnings, less the padding and rules of tables.
fn lines(output: Output) -> Vec<String> {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("---"))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

/// The rows of the table whose header starts with `title`.
fn table(lines: &[String], title: &str) -> Vec<String> {
    let mut sections = lines.split(String::is_empty);
    let table = sections.find(|section| section[0].starts_with(title));
    table.unwrap_or_else(|| panic!("no table {title} in {lines:#?}"))[1..].to_vec()
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
}
