//! The statistics dump, in VMA's format so that its tools read ours.

mod extras;
mod files;
mod writer;

use core::ffi::CStr;

use ash::vk;

pub(super) use extras::Failure;
pub(super) use files::Dumps;

use super::allocation::{Allocation, Marks};
use super::block::Block;
use super::statistics::{Statistics, TotalStatistics};
use super::{Allocator, Pool, VirtualBlock};
use vma_host::{Ptr, Result, Vec};
use vma_placement::{Kind, Node};
use writer::Json;

/// What the text takes for a memory type, a pool or a block; and for an allocation with its gap
/// and a short name. Erring on the high side spares a second attempt, and touches no memory.
const BYTES_PER_SECTION: usize = 1024;
const BYTES_PER_ALLOCATION: usize = 200;

const HEAP_FLAGS: &[&str] = &["DEVICE_LOCAL", "MULTI_INSTANCE"];
const TYPE_FLAGS: &[&str] = &[
    "DEVICE_LOCAL",
    "HOST_VISIBLE",
    "HOST_COHERENT",
    "HOST_CACHED",
    "LAZILY_ALLOCATED",
    "PROTECTED",
    "DEVICE_COHERENT_AMD",
    "DEVICE_UNCACHED_AMD",
];

impl Allocator {
    /// The dump, ending in a NUL.
    pub fn json(&self, detailed: bool) -> Result<Vec<u8>> {
        self.dump(detailed, None)
    }

    pub(super) fn dump(&self, detailed: bool, failure: Option<Failure>) -> Result<Vec<u8>> {
        let statistics = self.statistics();
        let counts = statistics.total.counts;
        let mut estimate = BYTES_PER_SECTION * (2 + self.device.memory_types.count() as usize);
        if detailed {
            let details = [
                (counts.blocks, BYTES_PER_SECTION / 4),
                (counts.allocations, BYTES_PER_ALLOCATION),
            ];
            let bytes = details.map(|(count, each)| each.saturating_mul(count as usize));
            estimate = bytes.into_iter().fold(estimate, usize::saturating_add);
        }
        Json::build(self.host, estimate, |json| {
            json.key("General").object(|json| {
                self.write_general(json);
                if detailed {
                    json.key("vma-rs").object(|json| self.write_extras(json, failure));
                }
            });
            json.key("Total").object(|json| write_statistics(json, &statistics.total));
            json.key("MemoryInfo").object(|json| self.write_heaps(json, &statistics));
            if detailed {
                self.write_pools(json);
            }
        })
    }

    fn write_general(&self, json: &mut Json) {
        let properties = &self.device.properties;
        let (version, limits) = (properties.api_version, &properties.limits);
        json.key("API").word("Vulkan");
        json.key("apiVersion").string(|json| {
            json.number(vk::api_version_major(version));
            for part in [vk::api_version_minor(version), vk::api_version_patch(version)] {
                json.raw(b".");
                json.number(part);
            }
        });
        let name = properties.device_name_as_c_str().map_or(&[][..], CStr::to_bytes);
        json.key("GPU").string(|json| json.escaped(name));
        json.key("deviceType").number(properties.device_type.as_raw() as u32);
        json.key("maxMemoryAllocationCount").number(limits.max_memory_allocation_count);
        json.key("bufferImageGranularity").number(limits.buffer_image_granularity);
        json.key("nonCoherentAtomSize").number(limits.non_coherent_atom_size);
        json.key("memoryHeapCount").number(self.device.heaps().len() as u32);
        json.key("memoryTypeCount").number(self.device.memory_types.count());
    }

    fn write_heaps(&self, json: &mut Json, statistics: &TotalStatistics) {
        let types = &self.device.memory_types;
        let heaps = types.properties.memory_heaps.iter().zip(self.heap_budgets());
        for (index, (heap, (_, usage, budget))) in (0..).zip(heaps) {
            json.numbered_key("Heap ", index).object(|json| {
                write_flags(json, heap.flags.as_raw(), HEAP_FLAGS);
                json.key("Size").number(heap.size);
                json.key("Budget").object(|json| {
                    json.key("BudgetBytes").number(budget);
                    json.key("UsageBytes").number(usage);
                });
                json.key("Stats")
                    .object(|json| write_statistics(json, &statistics.heaps[index as usize]));
                json.key("MemoryPools").object(|json| {
                    for member in (0..types.count()).filter(|&member| types.heap(member) == index) {
                        json.numbered_key("Type ", member).object(|json| {
                            write_flags(json, types.flags(member).as_raw(), TYPE_FLAGS);
                            let statistics = &statistics.types[member as usize];
                            json.key("Stats").object(|json| write_statistics(json, statistics));
                        });
                    }
                });
            });
        }
    }

    fn write_pools(&self, json: &mut Json) {
        let types = &self.device.memory_types;
        let usable = (0..types.count()).filter(|index| types.usable >> index & 1 == 1);
        let pools = self.pools.lock();
        json.key("DefaultPools").object(|json| {
            for memory_type in usable.clone() {
                json.numbered_key("Type ", memory_type).object(|json| {
                    match self.default_pools[memory_type as usize].get() {
                        Some(pool) => write_pool(json, &pool, None),
                        None => {
                            json.key("PreferredBlockSize")
                                .number(self.preferred_block_size(memory_type));
                            json.key("Blocks").object(|_| {});
                            json.key("DedicatedAllocations").array(|_| {});
                        }
                    }
                });
            }
        });
        json.key("CustomPools").object(|json| {
            for memory_type in usable {
                let of_type =
                    pools.iter().filter(|pool| pool.is_custom() && pool.memory_type == memory_type);
                if of_type.clone().next().is_some() {
                    json.numbered_key("Type ", memory_type).array(|json| {
                        for (index, pool) in (0..).zip(of_type) {
                            json.element().object(|json| write_pool(json, &pool, Some(index)));
                        }
                    });
                }
            }
        });
    }
}

impl VirtualBlock {
    /// The dump, ending in a NUL.
    pub fn json(&mut self, detailed: bool) -> Result<Vec<u8>> {
        let statistics = self.statistics();
        let listed = if detailed { statistics.counts.allocations as usize } else { 0 };
        let estimate =
            BYTES_PER_ALLOCATION.saturating_mul(listed).saturating_add(BYTES_PER_SECTION);
        Json::build(self.host(), estimate, |json| {
            json.key("Stats").object(|json| write_statistics(json, &statistics));
            if detailed {
                json.key("Details").object(|json| {
                    write_span(json, self.span.head, self.span.size(), |json, range| {
                        json.key("Size").number(range.size());
                        write_user_data(json, range.data.get());
                    });
                });
            }
        })
    }
}

fn write_flags(json: &mut Json, flags: u32, names: &[&str]) {
    json.key("Flags").inline(|json| {
        json.array(|json| {
            let named = (0..).zip(names).filter(|(bit, _)| flags >> bit & 1 == 1);
            named.for_each(|(_, name)| json.element().word(name));
            let others = flags >> names.len() << names.len();
            if others != 0 {
                json.element().number(others);
            }
        });
    });
}

fn write_statistics(json: &mut Json, Statistics { counts, survey }: &Statistics) {
    json.key("BlockCount").number(counts.blocks);
    json.key("BlockBytes").number(counts.block_bytes);
    json.key("AllocationCount").number(counts.allocations);
    json.key("AllocationBytes").number(counts.allocation_bytes);
    json.key("UnusedRangeCount").number(survey.gaps as u64);
    if counts.allocations > 1 {
        json.key("AllocationSizeMin").number(survey.range_sizes.min);
        json.key("AllocationSizeMax").number(survey.range_sizes.max);
    }
    if survey.gaps > 1 {
        json.key("UnusedRangeSizeMin").number(survey.gap_sizes.min);
        json.key("UnusedRangeSizeMax").number(survey.gap_sizes.max);
    }
}

/// `index` counts the custom pools of a memory type.
fn write_pool(json: &mut Json, pool: &Pool, index: Option<u32>) {
    if let Some(index) = index {
        let _name_lock = pool.state.lock();
        json.key("Name").string(|json| {
            json.number(index);
            if let Some(name) = pool.name.text() {
                json.raw(b" - ");
                json.escaped(name.to_bytes());
            }
        });
    }
    json.key("PreferredBlockSize").number(pool.largest_block());
    json.key("Blocks").object(|json| {
        let _ = pool.try_for_each_block(|block| {
            write_block(json, block);
            Ok(())
        });
    });
    json.key("DedicatedAllocations").array(|json| {
        for arena in pool.state.lock().arenas.iter() {
            for allocation in arena.state.lock().dedicated.iter().flat_map(|it| it.allocations()) {
                json.element()
                    .inline(|json| json.object(|json| write_allocation(json, allocation)));
            }
        }
    });
}

fn write_block(json: &mut Json, block: &Block) {
    json.numbered_key("", block.id()).object(|json| {
        let maps = |allocation: Allocation| {
            u64::from(allocation.maps().depth()) + u64::from(allocation.has(Marks::PERSISTENT))
        };
        let mappable = block.allocations().take_while(|_| block.memory.is_host_visible());
        json.key("MapRefCount").number(mappable.map(maps).sum::<u64>());
        write_span(json, block.span().head, block.size(), |json, range| {
            write_allocation(json, Allocation(range))
        });
    });
}

/// Lists a span's ranges and gaps. `describe` adds what follows a range's offset.
fn write_span<T>(
    json: &mut Json,
    head: Ptr<Node<T>>,
    size: u64,
    describe: impl Fn(&mut Json, Ptr<Node<T>>),
) {
    let (mut unused, mut ranges, mut gaps) = (0, 0, 0);
    head.visit_span(|node| {
        unused += node.gap();
        ranges += u64::from(node != head);
        gaps += u64::from(node.gap() != 0);
    });
    json.key("TotalBytes").number(size);
    json.key("UnusedBytes").number(unused);
    json.key("Allocations").number(ranges);
    json.key("UnusedRanges").number(gaps);
    json.key("Suballocations").array(|json| {
        for node in head.span() {
            if node != head {
                write_entry(json, node.offset(), |json| describe(json, node));
            }
            if node.gap() != 0 {
                write_entry(json, node.end(), |json| {
                    json.key("Type").word("FREE");
                    json.key("Size").number(node.gap());
                });
            }
        }
    });
}

#[inline(always)]
fn write_entry(json: &mut Json, offset: u64, rest: impl FnOnce(&mut Json)) {
    json.element().inline(|json| {
        json.object(|json| {
            json.key("Offset").number(offset);
            rest(json);
        });
    });
}

#[inline]
fn write_allocation(json: &mut Json, allocation: Allocation) {
    json.key("Type").word(match allocation.0.kind() {
        Kind::Buffer => "BUFFER",
        Kind::LinearImage => "IMAGE_LINEAR",
        Kind::OptimalImage => "IMAGE_OPTIMAL",
        Kind::UnknownImage => "IMAGE_UNKNOWN",
        Kind::Unknown | Kind::Edge => "UNKNOWN",
    });
    json.key("Size").number(allocation.size());
    json.key("Usage").number(allocation.usage());
    write_user_data(json, allocation.user_data());
    if let Some(name) = allocation.0.data.name.text() {
        json.key("Name").string(|json| json.escaped(name.to_bytes()));
    }
}

fn write_user_data(json: &mut Json, user_data: *mut core::ffi::c_void) {
    if !user_data.is_null() {
        json.key("CustomData").pointer(user_data);
    }
}
