//! What our dumps say beyond VMA's format, for `vma-tool`.
//!
//! It all lies under one key of `General`, since VMA's schema allows no further keys in the root.

use core::fmt::Write;

use super::writer::Json;
use crate::allocator::{Allocator, Call, Pool};
use vma_host::Error;
use vma_placement::Algorithm;

/// The call that a dump is written for.
#[derive(Clone, Copy)]
pub struct Failure<'a> {
    pub call: Call,
    pub error: &'a Error,
}

impl Allocator {
    pub(super) fn write_extras(&self, json: &mut Json, failure: Option<Failure>) {
        if let Some(failure) = failure {
            json.key("Failure").object(|json| self.write_failure(json, failure));
        }
        json.key("Pools").array(|json| {
            let mut custom_pools = [0u32; ash::vk::MAX_MEMORY_TYPES];
            for pool in self.pools.lock().iter() {
                let earlier = &mut custom_pools[pool.memory_type as usize];
                let position = pool.is_custom().then_some(*earlier);
                *earlier += u32::from(pool.is_custom());
                json.element().object(|json| write_pool(json, &pool, position));
            }
        });
    }

    fn write_failure(&self, json: &mut Json, Failure { call, error }: Failure) {
        json.key("Call").word(call);
        if let Some(request) = error.request {
            json.key("Size").number(request.size);
            json.key("MemoryType").number(request.memory_type);
            json.key("Heap").number(self.device.memory_types.heap(request.memory_type));
        }
        json.key("Reason").string(|json| _ = write!(json, "{error}"));
    }
}

/// `position` counts the custom pools of a memory type.
fn write_pool(json: &mut Json, pool: &Pool, position: Option<u32>) {
    json.key("MemoryType").number(pool.memory_type);
    if let Some(position) = position {
        json.key("Position").number(position);
        json.key("MinBlockCount").number(pool.min_blocks as u64);
    }
    if pool.algorithm == Algorithm::Linear {
        json.key("Algorithm").word("Linear");
    }
    json.key("Alignments").object(|json| {
        let _ = pool.try_for_each_block(|block| {
            json.numbered_key("", block.id()).inline(|json| {
                json.array(|json| {
                    for allocation in block.allocations() {
                        json.element().number(allocation.0.alignment().get());
                    }
                });
            });
            Ok(())
        });
    });
}
