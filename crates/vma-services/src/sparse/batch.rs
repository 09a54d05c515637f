//! Carries out a batch, or leaves no trace of it.
//!
//! Tiles and pages are changed in place, and each tile is noted once with the page that it had.
//! Comparing the two gives the binds, so no range is bound twice however the regions overlap. If
//! anything fails the notes undo it all; what cannot be undone, the order of use, waits for success.

#![forbid(unsafe_code)]

use core::ops::Range;

use super::layout::{Area, Content, Rounding, Shape};
use super::notes::Change;
use super::pages::{Bookmark, Page, PageKind};
use super::queue::Synchronization;
use super::tiles::{Marks, Tile};
use super::{Region, RegionFlags, Share, SparseResource, State};
use crate::shortage::is_shortage;
use crate::timeline::Step;
use vma_core::allocator::{AllocationFlags, Call};
use vma_host::{Error, Linked, Obstacle, Ptr, Result, failure, misuse};

/// Its three lists take effect in this order.
pub struct Batch<'a> {
    pub releases: &'a [Region],
    pub commits: &'a [Region],
    pub shares: &'a [Share],
    pub synchronization: Synchronization<'a>,
}

struct Transaction<'a> {
    state: &'a mut State,
    call: Call,
    step: Step,
    /// The most bytes that may be resident afterwards. A batch need not get below a lowered limit.
    max_resident: u64,
    /// Of the tiles that are marked fresh and have yet to get their pages.
    fresh_bytes: u64,
}

/// The tiles that may be evicted, oldest first. The one last yielded may leave its list.
struct Victims {
    next: Option<Ptr<Tile>>,
    completed: Step,
    /// Set if their pages go straight to new tiles, which need pages of this kind.
    kind: Option<PageKind>,
}

impl Iterator for Victims {
    type Item = Ptr<Tile>;

    #[inline(always)]
    fn next(&mut self) -> Option<Ptr<Tile>> {
        loop {
            let tile = self.next.filter(|tile| tile.used.get() <= self.completed)?;
            self.next = tile.links().next();
            let can_pass_on = |kind| {
                tile.resource().kind == kind
                    && tile.page.get().is_some_and(|page| page.destroyed_tiles.get() == 0)
            };
            if tile.note().is_none() && self.kind.is_none_or(can_pass_on) {
                return Some(tile);
            }
        }
    }
}

impl State {
    pub(super) fn bind(&mut self, call: Call, batch: &Batch) -> Result {
        let (step, completed) = (self.timeline.open_step(), self.timeline.completed());
        self.reclaim(completed);
        self.binds.clear();
        let max_resident = self.pages.limit.max(self.pages.bytes.resident);
        let bookmark = self.pages.bookmark();
        let mut transaction = Transaction { state: self, call, step, max_resident, fresh_bytes: 0 };
        let result = transaction.attempt(batch, completed);
        match result {
            Ok(()) => transaction.finish(),
            Err(_) => transaction.undo(bookmark),
        }
        self.notes.changes.clear();
        self.notes.dormant.clear();
        self.pages.trim();
        result
    }
}

impl Transaction<'_> {
    fn attempt(&mut self, batch: &Batch, completed: Step) -> Result {
        // Unbinds never merge with binds, so each kind of change is lined up on its own.
        batch.releases.iter().try_for_each(|region| self.release(region))?;
        let released = self.state.notes.line_up(0);

        for resource in self.state.new_resources.iter() {
            self.commit_row(resource, resource.layout.required.clone(), Marks::TO_PIN)?;
        }
        batch.commits.iter().try_for_each(|region| self.commit(region))?;
        // Pages are given out in order, so that neighbouring tiles get neighbouring pages.
        let committed = self.state.notes.line_up(released);
        self.give_fresh_pages(batch, completed)?;

        batch.shares.iter().try_for_each(|share| self.share(share))?;
        let shared = self.state.notes.line_up(committed);

        self.evict_to_limit(completed)?;
        self.state.notes.line_up(shared);

        let State { notes, binds, queue, .. } = self.state;
        binds.gather(&notes.changes)?;
        queue.submit(binds.seal()?, &batch.synchronization)
    }

    fn note_tile(&mut self, resource: Ptr<SparseResource>, number: u32) -> Result<Ptr<Tile>> {
        let State { notes, tiles, .. } = self.state;
        notes.add(tiles, |tiles| {
            tiles.find_or_add(resource, &mut resource.table.borrow_mut(), number)
        })
    }

    #[inline(always)]
    fn assign(&mut self, tile: Ptr<Tile>, page: Option<Ptr<Page>>) {
        if let Some(new) = page {
            self.state.pages.join(new);
        }
        if let Some(old) = tile.page.replace(page) {
            self.state.tiles.wake_last_dormant(&old);
            self.state.pages.leave(old, self.step);
        }
    }

    #[inline(always)]
    fn vacate(&mut self, tile: Ptr<Tile>, reason: Marks) -> Result {
        self.state.notes.add(&mut self.state.tiles, |_| Ok(tile))?;
        tile.mark(reason);
        self.assign(tile, None);
        Ok(())
    }

    #[inline(always)]
    fn release(&mut self, region: &Region) -> Result {
        let resource = self.state.resource_of(region)?;
        let table = resource.table.borrow();
        resource.layout.select(
            region,
            Rounding::Inward,
            #[inline(always)]
            |area| table.visit(&area, |tile, _| self.vacate(tile, Marks::RELEASED)),
        )
    }

    #[inline(always)]
    fn commit(&mut self, region: &Region) -> Result {
        let resource = self.state.resource_of(region)?;
        resource.layout.select(
            region,
            Rounding::Outward,
            #[inline(always)]
            |area| {
                // A mip tail is of use only as a whole, so it is not left to lose a page at a time.
                let is_tail = area.grid.content() == Some(Content::MipTail);
                let marks = if is_tail { Marks::TO_PIN } else { pin_marks(region) };
                area.for_rows(|row| self.commit_row(resource, row, marks))
            },
        )
    }

    #[inline(always)]
    fn commit_row(
        &mut self,
        resource: Ptr<SparseResource>,
        row: Range<u32>,
        marks: Marks,
    ) -> Result {
        let mut table = resource.table.borrow_mut();
        for number in row {
            let State { notes, tiles, .. } = self.state;
            let tile = notes.add(tiles, |tiles| tiles.find_or_add(resource, &mut table, number))?;
            let is_fresh = tile.page.get().is_none() && !tile.has(Marks::FRESH);
            tile.mark(if is_fresh { marks | Marks::FRESH } else { marks });
            if is_fresh {
                self.fresh_bytes += resource.layout.page_size;
                // A hopeless batch stops here, before it has asked for any device memory.
                if self.fresh_bytes > self.max_resident {
                    return Err(self.over_limit(self.fresh_bytes));
                }
            }
        }
        Ok(())
    }

    fn give_fresh_pages(&mut self, batch: &Batch, completed: Step) -> Result {
        let mut victims = None;
        for index in 0..self.state.notes.changes.len() {
            let tile = self.state.notes.changes[index].tile;
            if tile.has(Marks::FRESH) {
                let resource = tile.resource();
                let page = match self.state.pages.take(resource.kind) {
                    Some(page) => page,
                    None => self.find_page(resource.kind, batch, completed, &mut victims)?,
                };
                tile.page.set(Some(page));
                self.fresh_bytes -= resource.layout.page_size;
            }
        }
        Ok(())
    }

    /// A page for when no slab has a free one.
    ///
    /// An evicted tile's page normally rests until the batch's step has completed. In a full heap the
    /// batch cannot wait for that, so it moves the page from the old tile straight to the new one.
    /// `victims` is `None` until the heap has been found full.
    #[cold]
    fn find_page(
        &mut self,
        kind: PageKind,
        batch: &Batch,
        completed: Step,
        victims: &mut Option<Victims>,
    ) -> Result<Ptr<Page>> {
        if victims.is_none() && self.will_pass_limit() {
            let flags = AllocationFlags::NO_HEAP_FALLBACK;
            match self.state.pages.take_from_new_slab(self.call, kind, flags) {
                Err(error) if is_shortage(&error) => {}
                result => return result,
            }
            batch.shares.iter().try_for_each(|share| self.protect(share))?;
            *victims = Some(self.victims(completed, Some(kind)));
        }
        if let Some(victims) = victims.as_mut().filter(|victims| victims.kind != Some(kind)) {
            *victims = self.victims(completed, Some(kind));
        }
        if self.will_pass_limit()
            && let Some(victims) = victims
            && let Some(page) = self.evict_page(victims)?
        {
            self.state.pages.join(page);
            return Ok(page);
        }
        self.state.pages.take_from_new_slab(self.call, kind, AllocationFlags::empty())
    }

    fn will_pass_limit(&self) -> bool {
        self.state.pages.bytes.resident + self.fresh_bytes > self.state.pages.limit
    }

    /// Notes the resident tiles of a share ahead of its turn, which keeps them from being evicted.
    fn protect(&mut self, share: &Share) -> Result {
        [&share.source, &share.destination].into_iter().try_for_each(|region| {
            let resource = self.state.resource_of(region)?;
            let State { notes, tiles, .. } = self.state;
            let note = |tile, _| notes.add(tiles, |_| Ok(tile)).map(drop);
            resource.table.borrow().visit(&resource.shareable_area(region)?, note)
        })
    }

    fn share(&mut self, Share { source, destination }: &Share) -> Result {
        let (giver, taker) =
            (self.state.resource_of(source)?, self.state.resource_of(destination)?);
        let (from, to) = (giver.shareable_area(source)?, taker.shareable_area(destination)?);
        if giver.kind != taker.kind || tile_extent(&from) != tile_extent(&to) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a share's source and destination must be two buffers or two images, with tiles of \
                 one shape and the same memory type"
            ));
        }
        if from.tile_count() != 1 && from.size() != to.size() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a share's source has {given} tiles and its destination {taken}; the source must \
                 be a single tile, or be shaped like the destination",
                given = from.tile_count(),
                taken = to.tile_count()
            ));
        }

        // The sources are read first, in case the destination overlaps them.
        self.state.notes.sources.clear();
        from.for_rows(|mut row| {
            row.try_for_each(|number| {
                let page = self.note_tile(giver, number)?.page.get().ok_or_else(|| {
                    misuse!(
                        ERROR_INITIALIZATION_FAILED,
                        "a tile of a share's source is not resident; commit it in this batch or an \
                         earlier one"
                    )
                })?;
                self.state.notes.sources.push(page)
            })
        })?;
        let mut next = 0;
        to.for_rows(|row| {
            for number in row {
                let tile = self.note_tile(taker, number)?;
                let page = Some(self.state.notes.sources[next]);
                next = (next + 1) % self.state.notes.sources.len();
                if tile.page.get() != page {
                    tile.marks.set(tile.marks.get() - Marks::FRESH);
                    self.assign(tile, page);
                }
                tile.mark(pin_marks(destination));
            }
            Ok(())
        })
    }

    /// Gets within the limit at the cost of the oldest tiles that the device is done with.
    fn evict_to_limit(&mut self, completed: Step) -> Result {
        let mut victims = self.victims(completed, None);
        while self.state.pages.bytes.resident > self.state.pages.limit
            && self.evict_page(&mut victims)?.is_some()
        {}
        match self.state.pages.bytes.resident {
            resident if resident > self.max_resident => Err(self.over_limit(resident)),
            _ => Ok(()),
        }
    }

    fn victims(&self, completed: Step, kind: Option<PageKind>) -> Victims {
        Victims { next: self.state.tiles.by_age.first(), completed, kind }
    }

    /// Evicts the tiles of the oldest page that only victims use.
    #[inline(always)]
    fn evict_page(&mut self, victims: &mut Victims) -> Result<Option<Ptr<Page>>> {
        for tile in victims {
            let page = tile.page.get().expect("a tile that is not noted has a page");
            if page.is_shared() {
                self.state.notes.dormant.push((tile, tile.links().next()))?;
                self.state.tiles.make_dormant(tile, &page);
                continue;
            }
            while let Some(dormant) = page.last_dormant() {
                self.vacate(dormant, Marks::EVICTED)?;
            }
            self.vacate(tile, Marks::EVICTED)?;
            return Ok(Some(page));
        }
        Ok(None)
    }

    #[cold]
    fn over_limit(&self, needed: u64) -> Error {
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "the tiles that must be resident take at least {needed} bytes, but the pager's limit \
             is {limit}; those are the batch's own, the pinned ones, and those committed in steps \
             that have not completed",
            needed,
            limit = self.state.pages.limit
        )
        .due_to(Obstacle::Rule)
    }

    fn finish(self) {
        let State { notes, tiles, new_resources, resources, .. } = self.state;
        for &Change { tile, old, .. } in notes.changes.iter() {
            tile.set_note(None);
            if old.is_some() && !tile.has(Marks::PINNED) {
                tiles.by_age.remove(tile);
            }
            if tile.page.get().is_none() {
                tiles.remove(tile);
            } else if tile.has(Marks::TO_PIN)
                || tile.has(Marks::PINNED) && !tile.has(Marks::RELEASED)
            {
                tile.marks.set(Marks::PINNED);
            } else {
                tile.marks.set(Marks::empty());
                tile.used.set(self.step);
                tiles.by_age.push(tile);
            }
        }
        while let Some(resource) = new_resources.take() {
            resource.is_new.set(false);
            resources.push(resource);
        }
    }

    #[cold]
    fn undo(mut self, bookmark: Bookmark) {
        while let Some((tile, next)) = self.state.notes.dormant.pop() {
            self.state.tiles.put_back(tile, next);
        }
        while let Some(Change { tile, old, .. }) = self.state.notes.changes.pop() {
            self.assign(tile, old);
            tile.marks.set(tile.marks.get() & Marks::PINNED);
            tile.set_note(None);
            if old.is_none() {
                self.state.tiles.remove(tile);
            }
        }
        // The old pages are in use again, which leaves those that the batch took.
        self.state.pages.free_since(bookmark);
        self.state.binds.clear();
    }
}

impl SparseResource {
    /// The tiles of a region that is one side of a share.
    fn shareable_area(&self, region: &Region) -> Result<Area<'_>> {
        if !self.aliased {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "only resources created with SPARSE_ALIASED can share pages"
            ));
        }
        let only_area = |rounding| {
            let mut found = None;
            self.layout.select(region, rounding, |area| match found.replace(area) {
                None => Ok(()),
                Some(_) => Err(misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the aspectMask of a share's region must name one of the image's aspects"
                )),
            })?;
            Ok(found.expect("a valid region has an aspect"))
        };
        let (area, whole_tiles) = (only_area(Rounding::Outward)?, only_area(Rounding::Inward)?);
        if area.grid.content() == Some(Content::MipTail) {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "a mip tail cannot share pages"));
        }
        if area.size() != whole_tiles.size() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a share's source and destination must consist of whole tiles"
            ));
        }
        Ok(area)
    }
}

fn pin_marks(region: &Region) -> Marks {
    if region.flags.contains(RegionFlags::PINNED) { Marks::TO_PIN } else { Marks::empty() }
}

fn tile_extent(area: &Area) -> Option<[u32; 3]> {
    match area.grid.shape {
        Shape::Texels { tile, .. } => Some(tile),
        Shape::Bytes(_) => None,
    }
}
