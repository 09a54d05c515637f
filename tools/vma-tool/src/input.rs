//! Opens the files that users name, and tells a trace from a dump.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::complain;
use crate::dump::Dump;
use crate::history::History;

pub enum Input {
    Dump(Dump),
    Trace(History),
}

impl Input {
    /// Reads a file once, so it may be a pipe. Warns of any reason to doubt it.
    pub fn read(path: &Path) -> Result<Self> {
        let input = read(path).with_context(|| path.display().to_string())?;
        let caveat = match &input {
            Self::Dump(dump) => dump.caveat(),
            Self::Trace(history) => history.caveat(),
        };
        if let Some(caveat) = caveat {
            complain("warning", &format!("{}: {caveat}", path.display()));
        }
        Ok(input)
    }
}

pub fn read_dump(path: &Path) -> Result<Dump> {
    match Input::read(path)? {
        Input::Dump(dump) => Ok(dump),
        Input::Trace(_) => bail!(
            "{} is a trace, not a dump; the page of `report -o` compares its moments",
            path.display()
        ),
    }
}

/// Shows on a terminal how much of `size` bytes has been read.
pub fn with_progress(input: impl Read, size: u64, activity: &'static str) -> Result<impl Read> {
    let bar = ProgressBar::new(size)
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {percent}%")?)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear);
    Ok(bar.wrap_read(input))
}

fn read(path: &Path) -> Result<Input> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut input = BufReader::new(with_progress(file, size, "Reading")?);
    Ok(if starts_a_trace(input.fill_buf()?) {
        Input::Trace(History::read(input)?)
    } else {
        Input::Dump(Dump::read(input, size)?)
    })
}

/// A trace starts with its signature or that of xz, with a comment, or with an event's time.
fn starts_a_trace(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    matches!(start.first(), Some(b'v' | b'\xfd' | b'#' | b'0'..=b'9'))
}
