//! Dumps of other allocators and releases, and what only those of vma-rs say.

use serde_json::{Value, json};

use crate::*;

/// Laid out as VMA 2.3 writes its dumps.
const VMA_2: &str = include_str!("../dumps/vma2.json");

/// Written by that release, on lavapipe. It must never be regenerated.
const RELEASE_0_1_0: &str = include_str!("../dumps/vma-rs-0.1.0.json");

/// Also written by it, with margins: a wrapped ring, a double stack, and two pools of one name.
const POOLS_0_1_0: &str = include_str!("../dumps/vma-rs-0.1.0-pools.json");

fn parsed(dump: &str) -> Value {
    serde_json::from_str(dump).unwrap()
}

/// The summary of `BEFORE` with the keys that vma-rs adds.
fn with_extras(extras: Value) -> Vec<String> {
    let mut dump = parsed(BEFORE);
    dump["General"]["vma-rs"] = extras;
    lines(report(dump.to_string(), &[]))
}

#[test]
fn a_dump_of_release_0_1_0_opens_whole() {
    let lines = lines(report(RELEASE_0_1_0, &[]));
    assert_eq!(lines, include_str!("../dumps/vma-rs-0.1.0.txt").lines().collect::<Vec<_>>());
}

#[test]
fn the_unusual_pools_of_release_0_1_0_open_whole() {
    let lines = lines(report(POOLS_0_1_0, &[]));
    assert_eq!(lines[1], "4.17 MiB in 10 allocations, within 12.00 MiB in 7 blocks");
    assert_eq!(
        table(&lines, "Pool"),
        [
            "Default, type 0 2 3.00 MiB 4.00 MiB 3.94 MiB 2% 0 B 0 B",
            "\"ring\", type 0 1 683.60 KiB 340.40 KiB 242.62 KiB 29% 0 B 0 B",
            "\"stacks\", type 0 1 3.92 KiB 1020.08 KiB 1012.99 KiB 1% 0 B 0 B",
            "\"twin\", type 0 2 512.00 KiB 1.50 MiB 1.00 MiB 0% 1.00 MiB 0 B",
            "\"twin\" (2), type 0 1 100 B 1023.90 KiB 1023.90 KiB 0% 0 B 0 B",
        ]
    );
    assert_eq!(table(&lines, "Largest")[1], r#""Straße"\n\ 1 512.00 KiB 12%"#);
}

#[test]
fn a_dump_of_vma_2_is_read() {
    let lines = lines(report(VMA_2, &[]));
    assert_eq!(
        table(&lines, "Heap"),
        [
            "0 DEVICE_LOCAL 10.00 KiB 20.00 KiB 20.00 KiB 200.00 KiB 10%",
            "1 1.00 KiB 4.00 KiB - - -"
        ]
    );
    assert_eq!(
        table(&lines, "Pool"),
        [
            "Default, type 0 1 8.00 KiB 0 B 0 B 0% 0 B 0 B",
            "Default, type 1 1 1.00 KiB 3.00 KiB 3.00 KiB 0% 0 B 0 B",
            "\"ring\", type 0 3 2.00 KiB 10.00 KiB 4.00 KiB 0% 4.00 KiB 0 B",
        ]
    );
    // User data that is no pointer is a name.
    assert_eq!(
        table(&lines, "Largest"),
        ["shadow map 1 8.00 KiB 73%", "(unnamed buffers) 2 2.00 KiB 18%", "face 1 1.00 KiB 9%"]
    );
}

#[test]
fn early_dumps_of_vma_2_list_pools_and_blocks_in_arrays() {
    let to_array = |object: &mut Value| {
        *object = object.as_object().unwrap().values().cloned().collect();
    };
    let mut dump = parsed(VMA_2);
    to_array(&mut dump["Pools"]["3"]["Blocks"]);
    to_array(&mut dump["Pools"]);
    assert_eq!(lines(report(dump.to_string(), &[])), lines(report(VMA_2, &[])));
}

#[test]
fn a_summary_of_vma_2_is_told_from_an_allocator_that_holds_nothing() {
    let mut dump = parsed(VMA_2);
    dump.as_object_mut().unwrap().retain(|key, _| key == "Total" || key.starts_with("Heap"));
    assert_refused(report(dump.to_string(), &[]), "detailedMap = VK_TRUE");
    dump["Total"] = json!({"Blocks": 0, "Allocations": 0});
    assert_eq!(
        lines(report(dump.to_string(), &[]))[1],
        "0 B in 0 allocations, within 0 B in 0 blocks"
    );
}

#[test]
fn blocks_that_a_pool_must_keep_are_not_promised() {
    for (pool, trim_and_defragment) in [
        (json!({"MinBlockCount": 1}), "4.00 MiB 4.00 MiB"),
        (json!({"MinBlockCount": 2}), "4.00 MiB 0 B"),
        (json!({"MinBlockCount": 4}), "0 B 0 B"),
        (json!({"Algorithm": "Linear"}), "4.00 MiB 0 B"),
    ] {
        let mut pool = pool;
        pool["Position"] = json!(0);
        let row = &table(&with_extras(json!({"Pools": [pool]})), "Pool")[1];
        assert!(row.ends_with(&format!("22% {trim_and_defragment}")), "{pool}: {row}");
    }
}

#[test]
fn recorded_alignments_replace_the_guess() {
    // At 2 MiB each, the pool's three allocations no longer fit one block.
    let aligned = json!({"Position": 0, "Alignments": {"0": [2 << 20, 2 << 20], "1": [2 << 20]}});
    let row = &table(&with_extras(json!({"Pools": [aligned]})), "Pool")[1];
    assert!(row.ends_with("22% 4.00 MiB 0 B"), "{row}");
}

#[test]
fn the_summary_gives_the_failure_that_a_dump_was_written_for() {
    let failure = json!({
        "Call": "vmaCreateBuffer", "Reason": "the heap\nis full", "Size": 200 << 20, "Heap": 0,
        "MemoryType": 0
    });
    assert_eq!(
        with_extras(json!({"Failure": failure}))[5],
        "vmaCreateBuffer found no memory for 200.00 MiB in heap 0 (memory type 0): \
         the heap\\nis full."
    );
}
