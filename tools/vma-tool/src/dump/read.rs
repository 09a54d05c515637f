//! Reads a dump from a file, and names the cause when the file is not one.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use serde_json::error::Category;

use super::Dump;

/// The largest dump in bytes: about 6 million named allocations.
const SIZE_LIMIT: u64 = 1 << 30;

impl Dump {
    /// `stated_size` is what the file system says, which for a pipe is 0.
    pub fn read(input: impl Read, stated_size: u64) -> Result<Self> {
        let bytes = read_within_limit(input, stated_size)?;
        // Follows a byte order mark. Names are arbitrary bytes, so invalid ones are replaced.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // An editor's last line end would hide that the file stops inside a string.
        let text = text.trim_end();
        ensure!(!text.is_empty(), "the file is empty");
        Self::from_json(serde_json::from_str(text).map_err(explain)?, text)
    }
}

fn read_within_limit(input: impl Read, stated_size: u64) -> Result<Vec<u8>> {
    let too_large = || format!("the file is larger than the limit of {} GiB", SIZE_LIMIT >> 30);
    ensure!(stated_size <= SIZE_LIMIT, too_large());

    let mut bytes = Vec::with_capacity(stated_size as usize);
    let size = input.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= SIZE_LIMIT, too_large());
    Ok(bytes)
}

fn explain(error: serde_json::Error) -> anyhow::Error {
    match error.classify() {
        Category::Eof => anyhow!(
            "the dump is cut off at line {}; the program may have stopped while writing it",
            error.line()
        ),
        Category::Data => anyhow!("{}: {error}", super::convert::FOREIGN),
        Category::Syntax | Category::Io => anyhow!("not valid JSON: {error}"),
    }
}
