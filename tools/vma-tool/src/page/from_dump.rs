//! Fills the page's data from a dump.

use indexmap::IndexSet;

use super::data::{Allocations, Blocks, Contents, Failure, Glossary, Pool};
use crate::analysis::{NameTree, releases};
use crate::dump::Dump;
use crate::text::printable;

impl From<&Dump> for Contents {
    fn from(dump: &Dump) -> Self {
        let mut pools = Vec::new();
        let mut blocks = Blocks::default();
        for pool in &dump.pools {
            let block_count = pool.blocks.len() + pool.dedicated.len();
            pools.push(Pool::new(&pool.label, pool.memory_type.as_ref(), block_count));
            let releases = releases(pool);
            for (index, block) in pool.all_blocks().enumerate() {
                blocks.id.push(block.id);
                blocks.size.push(block.size);
                blocks.mapped.push(block.mapped);
                blocks.dedicated.push(index >= pool.blocks.len());
                blocks.release.push(releases.get(index).copied().flatten());
                blocks.allocations.push(block.allocations.len());
            }
        }

        let (mut names, mut roles) = (NameTree::new(), IndexSet::new());
        let mut allocations = Allocations::default();
        for allocation in dump.allocations() {
            let user_data = allocation.user_data.as_deref().unwrap_or_default();
            allocations.offset.push(allocation.offset);
            allocations.size.push(allocation.size);
            allocations.name.push(names.add_allocation(allocation));
            allocations.role.push(roles.insert_full((allocation.kind, allocation.usage)).0);
            allocations.user_data.push(printable(user_data).into_owned());
        }

        Self {
            source: dump.source.to_string(),
            caveat: dump.caveat(),
            failure: dump.failure.as_ref().map(|failure| Failure {
                text: failure.to_string(),
                heap: failure.heap,
                size: failure.size,
            }),
            heaps: dump.heaps.iter().map(Into::into).collect(),
            pools,
            blocks,
            allocations,
            glossary: Glossary::new(&names, &roles),
            history: None,
        }
    }
}
