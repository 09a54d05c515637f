//! Names, sizes and tables as people read them.

use std::borrow::Cow;

use comfy_table::{CellAlignment, TableComponent, presets};
use indicatif::{HumanBytes, HumanCount};

/// The most characters in a table's cell, so that one long name cannot widen every row.
const LONGEST_CELL: usize = 80;

/// Spells out the characters that would steer a terminal, break a line or reorder the text around
/// them.
pub fn printable(text: &str) -> Cow<'_, str> {
    fn steers(character: char) -> bool {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }

    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if steers(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

pub fn bytes(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

pub fn count(count: u64) -> String {
    HumanCount(count).to_string()
}

/// Such as "1 block" or "1,200 blocks".
pub fn counted(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number))
}

pub fn seconds(microseconds: u64) -> String {
    format!("{:.3} s", microseconds as f64 / 1e6)
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

/// `part / whole`, where nothing is no share of nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Lays out left-aligned columns of words, then right-aligned columns of figures. Cells may hold
/// any text.
pub fn table(
    words: &[&str],
    figures: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_style(TableComponent::HeaderLines, '-')
        .set_header(words.iter().chain(figures));
    for row in rows {
        table.add_row(row.iter().map(|cell| shortened(&printable(cell))));
    }
    for column in table.column_iter_mut().skip(words.len()) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

/// The title of the row that sums those which a table leaves out.
pub fn and_more(rows: usize) -> String {
    format!("... and {} more", count(rows as u64))
}

/// Follows a table that leaves out rows.
pub fn with_hint(table: String, is_abridged: bool) -> String {
    let hint = "\n (--top lists more rows, and --merge-numbers joins some)";
    if is_abridged { table + hint } else { table }
}

/// Drops the middle of a long text, since paths differ at their ends.
fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= LONGEST_CELL {
        return text.to_owned();
    }
    let kept = (LONGEST_CELL - "...".len()) / 2;
    let (head, tail) = (text.chars().take(kept), text.chars().skip(length - kept));
    head.chain("...".chars()).chain(tail).collect()
}
