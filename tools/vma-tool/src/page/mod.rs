//! `report` for the browser: one HTML file that holds its style, its scripts and its data.

mod data;
mod from_dump;
mod from_trace;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::deflate::compress_to_vec_zlib;

use crate::analysis::Grouping;
use crate::dump::Kind;
use crate::text::printable;

/// The most data in a page, in bytes before compression. Chromium's strings end just short of 512 MiB.
const DATA_LIMIT: usize = 500 << 20;

/// Out of 10. Higher levels take several times as long for columns of numbers, and gain little.
const COMPRESSION_LEVEL: u8 = 2;

macro_rules! modules {
    ($($name:literal),*) => {
        [$((concat!("#", $name), include_str!(concat!("../../page/src/", $name, ".js")))),*]
    };
}

/// Each module of the page's script, under the name that the others import it by.
const MODULES: &[(&str, &str)] = &modules![
    "captions",
    "changes",
    "chart",
    "consumers",
    "controls",
    "details",
    "dom",
    "explorer",
    "figures",
    "format",
    "main",
    "map",
    "model",
    "names",
    "overview",
    "painter",
    "roving",
    "search",
    "strip",
    "timeline"
];

const STYLE: &str = concat!(
    include_str!("../../page/style/base.css"),
    include_str!("../../page/style/map.css"),
    include_str!("../../page/style/consumers.css"),
    include_str!("../../page/style/timeline.css"),
    include_str!("../../page/style/narrow.css"),
);

pub fn render(contents: data::Contents, title: &str, grouping: Grouping) -> Result<String> {
    let data = serde_json::to_vec(&data::Report {
        title: printable(title).into_owned(),
        merge_numbers: grouping == Grouping::MergeNumbers,
        kinds: Kind::ALL.map(Kind::noun),
        contents,
    })?;
    ensure!(
        data.len() <= DATA_LIMIT,
        "the page would exceed the {} MiB that a browser can open; leave out -o for a summary",
        DATA_LIMIT >> 20
    );
    Ok(format!(
        include_str!("../../page/index.html"),
        style = STYLE,
        import_map = import_map(),
        data = BASE64_STANDARD.encode(compress_to_vec_zlib(&data, COMPRESSION_LEVEL)),
    ))
}

/// An import map of `data:` addresses keeps the modules apart in one file, with no bundler.
fn import_map() -> serde_json::Value {
    let imports: BTreeMap<_, _> = MODULES
        .iter()
        .map(|(name, source)| {
            (name, format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(source)))
        })
        .collect();
    serde_json::json!({ "imports": imports })
}
