// Seeded runs of random batches, some made to fail, against a map from tiles to contents.
#include "world.hpp"

#include <algorithm>
#include <optional>

namespace {

struct Entry {
    uint64_t content; // Tiles share a page exactly if they have the same number here.
    uint64_t batch, step;
    bool pinned;
};
using Model = std::map<Tile, Entry>;

size_t count_pages(const Model& model) {
    std::set<uint64_t> contents;
    for (const auto& [tile, entry] : model) {
        contents.insert(entry.content);
    }
    return contents.size();
}

// Which tiles along one axis a stretch touches or, with `covered`, covers. Asks each in turn.
std::vector<uint32_t> along(uint64_t offset, uint64_t size, uint64_t length, uint64_t tile,
                            bool in_tiles, bool covered) {
    const uint64_t unit = in_tiles ? tile : 1;
    const uint64_t from = offset * unit, to = size >= TO_EDGE ? length : from + size * unit;
    std::vector<uint32_t> found;
    for (uint64_t start = 0; start < length; start += tile) {
        const uint64_t end = std::min(start + tile, length);
        if (covered ? from <= start && end <= to : std::max(from, start) < std::min(to, end)) {
            found.push_back(uint32_t(start / tile));
        }
    }
    return found;
}

class Run {
public:
    explicit Run(uint64_t seed) : random_{seed} {
        for (int i = 0; i < 4; ++i) {
            resources_.push_back(create());
        }
    }

    void step() {
        if (one_in(3)) {
            world_.end_step(below(3));
        }
        if (one_in(20)) {
            limit_ = one_in(4) ? SIZE_MAX : 30 + below(120);
            vmaxSetResidentLimit(world_.pager, limit_ == SIZE_MAX ? 0 : limit_ * PAGE);
        }
        if (one_in(25)) {
            replace(resources_[below(resources_.size())]);
        }
        run_batch();
        compare();
    }

    size_t evictions = 0, shares = 0, refusals = 0, failures = 0;

private:
    uint32_t below(uint64_t bound) { return uint32_t(random_below(&random_, bound)); }
    bool one_in(uint32_t odds) { return below(odds) == 0; }

    // ---- Resources and regions ----

    Resource create() {
        driver().traits = {one_in(2), one_in(2), one_in(2)};
        if (one_in(3)) {
            const VkDeviceSize size = 1 + below(300 * PAGE);
            const Resource buffer = world_.create(buffer_info(size, ALIASED));
            sizes_[buffer.id] = size;
            return buffer;
        }
        VkImageCreateInfo info =
            one_in(4)
                ? image_info({32 + below(100), 32 + below(100), 16 + below(50)}, 1 + below(6))
                : image_info({64 + below(1500), 64 + below(1500), 1}, 1 + below(7), 1 + below(3));
        info.flags = ALIASED;
        info.format = one_in(4) ? VK_FORMAT_D24_UNORM_S8_UINT : info.format;
        newcomers_.push_back(world_.create(info));
        return newcomers_.back();
    }

    void replace(Resource& resource) {
        world_.destroy(resource);
        model_.erase(model_.lower_bound({resource.id}), model_.lower_bound({resource.id + 1}));
        const auto is_gone = [&](Resource other) { return other.id == resource.id; };
        newcomers_.erase(std::remove_if(newcomers_.begin(), newcomers_.end(), is_gone),
                         newcomers_.end());
        resource = create();
    }

    uint64_t id_of(const Region& region) const {
        const auto owns = [&](Resource resource) { return resource.handle == region.resource; };
        return std::find_if(resources_.begin(), resources_.end(), owns)->id;
    }

    Region random_region() {
        const Resource resource = resources_[below(resources_.size())];
        const DriverResource& known = driver().resources.at(resource.id);
        const VkFlags pin = one_in(12) ? PINNED : 0;
        if (!known.is_image) {
            const VkDeviceSize size = sizes_.at(resource.id), offset = below(size);
            const VkDeviceSize length =
                one_in(8) ? VK_WHOLE_SIZE : below(std::min(size - offset, 20 * PAGE) + 1);
            return {resource.handle, pin, {}, {}, {}, offset, length};
        }
        const auto& part = known.parts.at(known.parts.size() - 1 - below(known.parts.size()));
        VkImageSubresource subresource{part.formatProperties.aspectMask,
                                       one_in(2) ? 0 : below(known.image.mipLevels),
                                       below(known.image.arrayLayers)};
        if (subresource.aspectMask == VK_IMAGE_ASPECT_METADATA_BIT || one_in(2)) {
            subresource.aspectMask = 0;
        }
        Triple offset, size = known.level_extent(subresource.mipLevel);
        for (size_t i = 0; i < 3; ++i) {
            offset[i] = one_in(3) ? 0 : below(size[i]);
            size[i] = one_in(8) ? TO_EDGE : 1 + below(size[i] - offset[i]);
        }
        return {resource.handle,
                pin | (one_in(8) ? MIP_TAIL : 0),
                subresource,
                {int32_t(offset[0]), int32_t(offset[1]), int32_t(offset[2])},
                {size[0], size[1], size[2]}};
    }

    std::vector<Tile> tiles_of(const Region& region, bool covered = false) const {
        const uint64_t id = id_of(region);
        const DriverResource& known = driver().resources.at(id);
        const bool in_tiles = region.flags & IN_TILES;
        std::vector<Tile> tiles;
        if (!known.is_image) {
            for (const uint32_t x : along(region.bufferOffset, region.bufferSize, sizes_.at(id),
                                          PAGE, in_tiles, covered)) {
                tiles.push_back({id, 0, 0, 0, {x, 0, 0}});
            }
        }
        const auto [asked, level, layer] = region.subresource;
        for (const VkSparseImageMemoryRequirements& part : known.parts) {
            const auto [aspects, granularity, single_tail] = part.formatProperties;
            if (aspects == VK_IMAGE_ASPECT_METADATA_BIT || (asked && !(asked & aspects))) {
                continue;
            }
            if (region.flags & MIP_TAIL || level >= part.imageMipTailFirstLod) {
                const bool named = (region.flags & MIP_TAIL || !covered) &&
                                   part.imageMipTailFirstLod < known.image.mipLevels;
                for (uint32_t x = 0; named && x < TAIL_PAGES; ++x) {
                    tiles.push_back({id, aspects, TAIL, single_tail ? 0 : layer, {x, 0, 0}});
                }
                continue;
            }
            const int32_t offset[] = {region.offset.x, region.offset.y, region.offset.z};
            std::vector<uint32_t> axes[3];
            for (size_t i = 0; i < 3; ++i) {
                axes[i] = along(offset[i], sides(region.extent)[i], known.level_extent(level)[i],
                                sides(granularity)[i], in_tiles, covered);
            }
            for (const uint32_t z : axes[2]) {
                for (const uint32_t y : axes[1]) {
                    for (const uint32_t x : axes[0]) {
                        tiles.push_back({id, aspects, level, layer, {x, y, z}});
                    }
                }
            }
        }
        return tiles;
    }

    std::set<Tile> tiles_of(const Region* regions, uint32_t count) const {
        std::set<Tile> tiles;
        std::for_each_n(regions, count, [&](const Region& region) {
            for (const Tile& tile : tiles_of(region)) {
                CHECK(tiles.insert(tile).second);
            }
        });
        return tiles;
    }

    // ---- Batches ----

    void use(Model& model, const Tile& tile, bool pin, std::optional<uint64_t> content = {}) {
        Entry& entry = model.try_emplace(tile, Entry{++contents_}).first->second;
        entry = {content.value_or(entry.content), batches_, driver().open_step,
                 entry.pinned || pin};
    }

    // Gives a resident tile's page to a stretch of the row that it is in.
    void add_share(Batch& batch, Model& next, std::set<Tile>& fresh) {
        const Tile source = std::next(next.begin(), below(next.size()))->first;
        if (source.level == TAIL) {
            return;
        }
        const auto is_it = [&](Resource resource) { return resource.id == source.resource; };
        Region from = std::find_if(resources_.begin(), resources_.end(), is_it)
                          ->tiles(source.at[0], source.at[1]);
        from.subresource = {source.aspects, source.level, source.layer};
        from.offset.z = int32_t(source.at[2]);
        from.extent.depth = 1;
        Region to = from;
        to.bufferOffset = to.offset.x = int32_t(below(source.at[0] + 1));
        to.bufferSize = to.extent.width = 1 + below(std::min(source.at[0] + 1 - to.offset.x, 6u));
        batch.shares.push_back({from, to});

        use(next, source, false);
        const uint64_t content = next.at(source).content;
        for (const Tile& tile : tiles_of(to)) {
            if (next.count(tile) && next.at(tile).content != content) {
                fresh.erase(tile);
            }
            use(next, tile, false, content);
        }
    }

    // Makes up a batch, and carries it out on `next` as if there were no limit.
    Batch plan(Model& next, std::set<Tile>& fresh) {
        Batch batch;
        for (uint32_t count = below(4); count > 0; --count) {
            batch.releases.push_back(random_region());
            for (const Tile& tile : tiles_of(batch.releases.back(), true)) {
                next.erase(tile);
            }
        }
        for (const Resource& image : newcomers_) {
            const DriverResource& known = driver().resources.at(image.id);
            const auto [aspects, granularity, single] = known.parts[0].formatProperties;
            const uint32_t layers = single ? 1 : known.image.arrayLayers;
            for (uint32_t i = 0;
                 aspects == VK_IMAGE_ASPECT_METADATA_BIT && i < layers * METADATA_PAGES; ++i) {
                use(next, {image.id, aspects, TAIL, i / METADATA_PAGES, {i % METADATA_PAGES}},
                    true);
            }
        }
        for (uint32_t count = below(4); count > 0; --count) {
            const Region& region = batch.commits.emplace_back(random_region());
            for (const Tile& tile : tiles_of(region)) {
                if (!next.count(tile)) {
                    fresh.insert(tile);
                }
                use(next, tile, region.flags & PINNED || tile.level == TAIL);
            }
        }
        while (!next.empty() && one_in(3)) {
            add_share(batch, next, fresh);
        }
        return batch;
    }

    bool is_idle(const Entry& entry) const {
        return !entry.pinned && entry.step <= driver().done_step;
    }

    void run_batch() {
        ++batches_;
        Model next = model_, busy;
        std::set<Tile> fresh;
        const Batch batch = plan(next, fresh);
        std::copy_if(next.begin(), next.end(), std::inserter(busy, busy.end()),
                     [&](const auto& pair) { return !is_idle(pair.second); });
        const bool fits = count_pages(busy) <= std::max(limit_, count_pages(model_));

        const uint32_t fault = below(12);
        sim_inject(sim, {SIM_SUBMIT, fault == 0, true, VK_ERROR_OUT_OF_HOST_MEMORY});
        host_memory_fail(host, fault == 1 ? 1 + below(2) : 0, true);
        sim_inject(sim, {SIM_ALLOCATE_MEMORY, fault == 2, true});
        const VkResult result = world_.bind(batch);
        host_memory_fail(host, 0, false);
        if (result != VK_SUCCESS) {
            CHECK(fault <= 2 || (!fits && result == VK_ERROR_OUT_OF_DEVICE_MEMORY));
            CHECK(world_.result.committedCount == 0 && world_.result.evictedCount == 0);
            expect_message("vmaxBindSparse");
            ++(fits ? failures : refusals);
            return;
        }
        CHECK(fits);
        CHECK(tiles_of(world_.result.pCommitted, world_.result.committedCount) == fresh);
        evict(next, tiles_of(world_.result.pEvicted, world_.result.evictedCount));
        model_ = next;
        newcomers_.clear();
        shares += batch.shares.size();
    }

    // The tiles of one batch are equally old, so the library may choose among those.
    void evict(Model& next, const std::set<Tile>& evicted) {
        const bool was_needed = count_pages(next) > limit_;
        uint64_t youngest = 0;
        std::set<uint64_t> freed;
        for (const Tile& tile : evicted) {
            freed.insert(next.at(tile).content);
            CHECK(is_idle(next.at(tile)));
            youngest = std::max(youngest, next.extract(tile).mapped().batch);
        }
        const size_t pages = count_pages(next);
        CHECK(evicted.empty() || (was_needed && pages >= limit_));
        // A page stays if, and only if, one of its tiles has a reason to.
        std::set<uint64_t> needed;
        for (const auto& [tile, entry] : next) {
            CHECK(!freed.count(entry.content));
            if (!is_idle(entry) || (entry.batch >= youngest && pages <= limit_)) {
                needed.insert(entry.content);
            }
        }
        CHECK_EQ(needed.size(), pages);
        evictions += evicted.size();
    }

    void compare() {
        size_t bound = 0;
        for (const Resource& resource : resources_) {
            bound += std::distance(driver().bound.lower_bound({resource.id}),
                                   driver().bound.lower_bound({resource.id + 1}));
        }
        CHECK_EQ(bound, model_.size());
        std::set<Page> pages;
        for (const auto& [tile, entry] : model_) {
            // Contents never change pages.
            const Page page = driver().bound.at(tile);
            CHECK(homes_.try_emplace(entry.content, page).first->second == page);
            pages.insert(page);
        }
        CHECK_EQ(pages.size(), count_pages(model_));
        const VmaxPagerStatistics bytes = world_.statistics();
        CHECK_EQ(bytes.residentBytes, pages.size() * PAGE);
        CHECK_LE(bytes.residentBytes + bytes.retiringBytes, bytes.allocatedBytes);

        const Region region = random_region();
        const std::vector<Tile> tiles = tiles_of(region);
        std::vector<uint8_t> map(tiles.size());
        VmaxResidency residency;
        CHECK_VK(vmaxGetResidency(world_.pager, &region, &residency, map.size(), map.data()));
        CHECK_EQ(residency.tileCount, tiles.size());
        for (size_t i = 0; i < tiles.size(); ++i) {
            CHECK_EQ(map[i], model_.count(tiles[i]));
        }
    }

    World world_;
    Random random_;
    std::vector<Resource> resources_, newcomers_;
    std::map<uint64_t, VkDeviceSize> sizes_; // Of buffers.
    Model model_;
    std::map<uint64_t, Page> homes_;
    size_t limit_ = SIZE_MAX; // In pages.
    uint64_t batches_ = 0, contents_ = 0;
};

} // namespace

TEST(random_batches_agree_with_a_naive_model) {
    size_t evictions = 0, shares = 0, refusals = 0, failures = 0;
    for (unsigned seed = 1; seed <= 12; ++seed) {
        Run run(seed);
        for (unsigned step = 0; step < 300; ++step) {
            test_context("seed %u, step %u", seed, step);
            run.step();
        }
        evictions += run.evictions, shares += run.shares;
        refusals += run.refusals, failures += run.failures;
    }
    CHECK_GT(std::min({evictions, shares, refusals, failures}), 100);
}
