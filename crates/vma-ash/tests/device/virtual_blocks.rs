//! Virtual blocks, which need no device.

use crate::*;

#[test]
fn only_a_live_allocation_of_the_block_is_freed() {
    let new_block = || VirtualBlock::new(100, Algorithm::BestFit).unwrap();
    let mut block = new_block();
    let orphan = new_block().allocate(10, 1).unwrap();
    assert_eq!(orphan.range(), 0..10);
    assert_fails(block.free(orphan), "from another block");

    let stale = block.allocate(10, 1).unwrap();
    block.clear();
    let live = block.allocate(10, 1).unwrap();
    assert_fails(block.free(stale), "cleared since");
    assert!(!block.is_empty());
    block.free(live).unwrap();
    assert!(block.is_empty());
}

#[test]
fn a_linear_block_has_two_stacks_and_a_full_one_can_grow() {
    let mut block = VirtualBlock::new(100, Algorithm::Linear).unwrap();
    let upper = block.allocate_with(10, 1, AllocationFlags::UPPER_ADDRESS).unwrap();
    assert_eq!((upper.offset(), block.allocate(10, 1).unwrap().offset()), (90, 0));
    assert_eq!(block.detailed_statistics().gap_sizes, Some(80..=80));

    let mut block = VirtualBlock::new(10, Algorithm::BestFit).unwrap();
    assert_fails(block.allocate(20, 1), "no free range");
    block.grow(20).unwrap();
    assert_eq!(block.allocate(20, 1).unwrap().size(), 20);
    assert!(block.dump().unwrap().contains("\"Size\": 20"));
}
