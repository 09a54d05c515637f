//! `report` for the browser: one HTML file that holds its style, its scripts and its data.

mod data;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::analysis::Grouping;
use crate::dump::Dump;

/// The most data in a page, in bytes. Chromium's strings end just short of 512 MiB.
const DATA_LIMIT: usize = 500 << 20;

macro_rules! modules {
    ($($name:literal),*) => {
        [$((concat!("#", $name), include_str!(concat!("../../page/src/", $name, ".js")))),*]
    };
}

/// Each module of the page's script, under the name that the others import it by.
const MODULES: &[(&str, &str)] = &modules![
    "consumers",
    "controls",
    "details",
    "dom",
    "format",
    "main",
    "map",
    "model",
    "overview",
    "painter",
    "search",
    "strip"
];

pub fn render(dump: &Dump, title: &str, grouping: Grouping) -> Result<String> {
    // Only `<` can end a script element or open a comment in one, and JSON has it only in strings.
    let data =
        serde_json::to_string(&data::Report::new(dump, title, grouping))?.replace('<', "\\u003c");
    ensure!(
        data.len() <= DATA_LIMIT,
        "the page would exceed the {} MiB that a browser can open; leave out -o for a summary",
        DATA_LIMIT >> 20
    );
    Ok(format!(
        include_str!("../../page/index.html"),
        style = include_str!("../../page/style.css"),
        import_map = import_map(),
        data = data,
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
