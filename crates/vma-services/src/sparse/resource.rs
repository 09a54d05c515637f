//! Sparse buffers and images, from their creation until the device is done with them.

use core::cell::{Cell, RefCell};
use core::mem::MaybeUninit;

use ash::vk;

use super::layout::{Rounding, TileLayout};
use super::pages::PageKind;
use super::tiles::{Marks, TileTable};
use super::{Pager, Region, State};
use crate::Private;
use crate::managed::Unwanted;
use crate::resource::Handles;
use crate::timeline::{Receipt, Step};
use vma_core::device::{Needs, Resource};
use vma_host::{Linked, Links, Ptr, Result, misuse};

pub struct SparseResource {
    /// In its pager's list of new, of other or of destroyed resources.
    links: Links<Self>,
    pub pager: Ptr<Pager>,
    pub(super) handles: Handles,
    pub layout: TileLayout,
    pub(super) table: RefCell<TileTable>,
    pub(super) kind: PageKind,
    pub(super) aliased: bool,
    /// No batch has succeeded since it was made.
    pub(super) is_new: Cell<bool>,
    /// The step in which the user destroyed it. Its tiles then only say which pages it is bound to.
    destroyed_in: Cell<Option<Step>>,
    receipt: Cell<Receipt>,
}

/// How much of a region is resident, in tiles.
#[derive(Clone, Copy, Default)]
pub struct TileCounts {
    pub tiles: u32,
    pub resident: u32,
}

impl Linked<Private> for SparseResource {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl State {
    /// # Safety
    /// `info` must be valid, apart from what is checked here.
    pub(super) unsafe fn create_buffer(
        &mut self,
        pager: Ptr<Pager>,
        info: &vk::BufferCreateInfo<'static>,
    ) -> Result<(vk::Buffer, Ptr<SparseResource>)> {
        let (allocator, device) = (pager.allocator, &pager.allocator.device);
        self.support.check_buffer(info)?;
        // SAFETY: the caller promises that `info` is valid, and its sparse flags have been checked.
        unsafe {
            allocator.create_with(info, |buffer: vk::Buffer| {
                let needs = buffer.needs(device, vk::Buffer::purpose(info));
                let layout = if info.flags.contains(vk::BufferCreateFlags::SPARSE_RESIDENCY) {
                    TileLayout::of_buffer(info.size, &needs.requirements, allocator.host)
                } else {
                    TileLayout::of_whole(&needs.requirements, allocator.host)
                }?;
                let aliased = info.flags.contains(vk::BufferCreateFlags::SPARSE_ALIASED);
                self.add_resource(pager, buffer.into(), &needs, layout, aliased)
            })
        }
    }

    /// # Safety
    /// `info` must be valid, apart from what is checked here.
    pub(super) unsafe fn create_image(
        &mut self,
        pager: Ptr<Pager>,
        info: &vk::ImageCreateInfo<'static>,
    ) -> Result<(vk::Image, Ptr<SparseResource>)> {
        let (allocator, device, host) =
            (pager.allocator, &pager.allocator.device, pager.allocator.host);
        // SAFETY: the caller promises that `info` is valid, and its sparse flags are checked first.
        unsafe {
            self.support.check_image(device, info)?;
            allocator.create_with(info, |image: vk::Image| {
                let needs = image.needs(device, vk::Image::purpose(info));
                let layout = if info.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY) {
                    let parts = self.support.parts(device, image, host)?;
                    TileLayout::of_image(info, &parts, &needs.requirements, host)
                } else {
                    TileLayout::of_whole(&needs.requirements, host)
                }?;
                let aliased = info.flags.contains(vk::ImageCreateFlags::SPARSE_ALIASED);
                self.add_resource(pager, image.into(), &needs, layout, aliased)
            })
        }
    }

    fn add_resource(
        &mut self,
        pager: Ptr<Pager>,
        handles: Handles,
        needs: &Needs,
        layout: TileLayout,
        aliased: bool,
    ) -> Result<Ptr<SparseResource>> {
        let host = pager.allocator.host;
        let page = vk::MemoryRequirements { size: layout.page_size, ..needs.requirements };
        let resource = SparseResource {
            links: Links::default(),
            pager,
            handles,
            table: RefCell::new(TileTable::new(host)?),
            layout,
            kind: self.pages.kind_for(page, needs.purpose)?,
            aliased,
            is_new: Cell::new(true),
            destroyed_in: Cell::new(None),
            receipt: Cell::default(),
        };
        Ptr::new(resource, host).inspect(|&resource| self.new_resources.push(resource))
    }

    /// The resource that a region lies in, if that is one of this pager's.
    #[inline]
    pub(super) fn resource_of(&self, region: &Region) -> Result<Ptr<SparseResource>> {
        let is_ours = |resource: &Ptr<SparseResource>| {
            Some(resource.pager) == self.pager && resource.destroyed_in.get().is_none()
        };
        region.resource.filter(is_ours).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a region's resource is null, destroyed or another pager's"
            )
        })
    }

    /// Takes a resource's pages without unbinding them: they stay put until it has been destroyed.
    pub(super) fn destroy_later(&mut self, resource: Ptr<SparseResource>) -> Result {
        if resource.destroyed_in.get().is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the sparse resource has already been destroyed"
            ));
        }
        let step = self.timeline.open_step();
        for tile in resource.table.borrow().all() {
            self.tiles.wake(tile);
            if !tile.has(Marks::PINNED) {
                self.tiles.by_age.remove(tile);
            }
            if let Some(page) = tile.page.get() {
                self.tiles.wake_last_dormant(&page);
                self.pages.leave(page, step);
                page.destroyed_tiles.update(|count| count + 1);
            }
        }
        resource.destroyed_in.set(Some(step));
        resource.receipt.set(self.timeline.receipt_of(resource.handles));
        let list =
            if resource.is_new.get() { &mut self.new_resources } else { &mut self.resources };
        list.remove(resource);
        self.destroyed.push(resource);
        Ok(())
    }

    /// Destroys the resources and frees the pages that were let go in completed steps. The pages of a
    /// destroyed resource stay for as long as it does, since it is still bound to them.
    pub(super) fn reclaim(&mut self, completed: Step) {
        let allocator = self.timeline.allocator();
        let is_due = |it: &Ptr<SparseResource>| it.destroyed_in.get() <= Some(completed);
        for resource in self.destroyed.iter().take_while(is_due) {
            if !self.release(resource, completed) {
                continue;
            }
            self.destroyed.remove(resource);
            for tile in resource.table.borrow().all() {
                if let Some(page) = tile.page.take() {
                    page.destroyed_tiles.update(|count| count - 1);
                }
                self.tiles.recycle(tile);
            }
            // SAFETY: the device is done with it, the user has given it up, and no tile is left.
            unsafe {
                resource.handles.garbage(None).destroy(&allocator);
                resource.reclaim(allocator.host);
            }
        }
        self.pages.reclaim(completed);
    }

    /// Whether the transfers are done with a resource whose own step has completed.
    fn release(&self, resource: Ptr<SparseResource>, completed: Step) -> bool {
        // An upload to it may still be pending, or run in a later step than the one it left in.
        let unwanted = if completed == Step::MAX { Unwanted::All } else { Unwanted::Uploads };
        let mut receipt = resource.receipt.get();
        let is_done = self.timeline.registry().release(resource.handles, unwanted)
            && (self.timeline.has_completed(&mut receipt) || completed == Step::MAX);
        resource.receipt.set(receipt);
        is_done
    }

    /// Counts a region's tiles, and unless `map` is `None`, sets a byte of it for each.
    /// `map` is told the number of tiles, and gives the room for them.
    pub(super) fn residency<'m>(
        &self,
        region: &Region,
        map: Option<impl FnOnce(usize) -> &'m mut [MaybeUninit<u8>]>,
    ) -> Result<TileCounts> {
        let resource = self.resource_of(region)?;
        let mut total = TileCounts::default();
        resource.layout.select(region, Rounding::Outward, |area| {
            total.tiles += area.tile_count();
            Ok(())
        })?;
        let mut map = map.map(|room_for| room_for(total.tiles as usize));
        if let Some(map) = &mut map {
            let room = map.len();
            let used = map.get_mut(..total.tiles as usize).ok_or_else(|| {
                misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the region has {tiles} tiles, but the map has room for {room}",
                    tiles = total.tiles,
                    room
                )
            })?;
            used.fill(MaybeUninit::new(0));
        }

        let mut earlier = 0;
        resource.layout.select(region, Rounding::Outward, |area| {
            resource.table.borrow().visit(&area, |_, index| {
                total.resident += 1;
                if let Some(map) = &mut map {
                    map[(earlier + index) as usize].write(1);
                }
                Ok(())
            })?;
            earlier += area.tile_count();
            Ok(())
        })?;
        Ok(total)
    }
}
