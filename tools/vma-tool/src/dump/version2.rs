//! Rearranges a dump of VMA 2 as VMA 3 would have written it.
//!
//! Blocks and allocations look the same in both. VMA 2 names no GPU, has a key in the root for each
//! heap, lists dedicated allocations and custom pools in other places, and has no names apart from
//! user data.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{self, Index};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Heap {
    size: u64,
    flags: Vec<json::Flag>,
    /// Since VMA 2.3.
    budget: Option<json::Budget>,
}

/// `text` is what `root` was parsed from.
pub fn upgrade(root: &mut json::Root, text: &str) -> Result<()> {
    root.memory_info = Some(heaps(text)?);

    // Each of the three lists is left out when it is empty, and all are in a summary.
    let is_empty = root.total.as_ref().is_some_and(|total| total.block_count == Some(0));
    if is_empty || !root.pools.0.is_empty() || !root.dedicated_allocations.is_empty() {
        root.default_pools.get_or_insert_default();
    }
    for (memory_type, dedicated) in std::mem::take(&mut root.dedicated_allocations) {
        let pool = root.default_pools.get_or_insert_default().entry(memory_type).or_default();
        pool.dedicated_allocations = dedicated;
    }
    for (id, mut pool) in std::mem::take(&mut root.pools.0) {
        let memory_type =
            pool.memory_type_index.with_context(|| format!("pool {id} has no MemoryTypeIndex"))?;
        pool.name = match pool.name.as_str() {
            "" => id.to_string(),
            name => format!("{id} - {name}"),
        };
        root.custom_pools.entry(Index(memory_type)).or_default().push(pool);
    }
    Ok(())
}

/// Whether user data is a string that the allocator copied, and not a pointer as `%p` prints it.
pub fn is_name(user_data: &str) -> bool {
    let is_hexadecimal = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    match user_data.strip_prefix("0x") {
        Some(digits) => !is_hexadecimal(digits),
        None => !(matches!(user_data.len(), 8 | 16) && is_hexadecimal(user_data)),
    }
}

fn heaps(root: &str) -> Result<BTreeMap<Index, json::Heap>> {
    numbered_members(root, "Heap ", |text| {
        let Heap { size, flags, budget } = serde_json::from_str(text)?;
        let memory_pools = numbered_members(text, "Type ", |text| Ok(serde_json::from_str(text)?))?;
        Ok(json::Heap { flags, size, budget, memory_pools })
    })
}

/// Parses those members of an object whose keys are `prefix` and a number.
fn numbered_members<T>(
    object: &str,
    prefix: &str,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<BTreeMap<Index, T>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(object)?;
    members
        .into_iter()
        .filter(|(key, _)| key.starts_with(prefix))
        .map(|(key, value)| {
            let value = parse(value.get()).with_context(|| format!("within `{key}`"))?;
            Ok((Index::try_from(key).map_err(anyhow::Error::msg)?, value))
        })
        .collect()
}
