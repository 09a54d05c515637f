// The naive picture of one block: a sorted list of what lives in it, searched from end to end.
#pragma once

#include <map>
#include <optional>
#include <vk_mem_alloc.h>

// What decides whether two allocations may share a page of bufferImageGranularity.
enum class Tiling { Linear, Optimal, Unknown };

struct Shape {
    VkDeviceSize size;
    VkDeviceSize alignment;
    Tiling tiling;
};

// Where the linear algorithm put an allocation. All others are Lower.
enum class Side { Lower, Wrapped, Upper };

struct Place {
    VkDeviceSize offset;
    Side side;
};

class Layout {
public:
    VkDeviceSize size = 0;
    VkDeviceSize granularity = 1;
    VkDeviceSize margin = 0;

    // Fails the test on misalignment, overlap, a missing margin or a shared page.
    void insert(Place place, const Shape& shape);
    void remove(VkDeviceSize offset);
    void clear() { spans.clear(); }
    bool empty() const { return spans.empty(); }
    bool wrapped() const { return lowest(Side::Wrapped); }

    std::optional<VkDeviceSize> lowest_fit(const Shape& shape) const;
    // The only place that the linear algorithm may choose.
    std::optional<Place> linear_fit(const Shape& shape, bool upper) const;

    void add_to(VmaDetailedStatistics& statistics) const;

private:
    struct Span {
        VkDeviceSize offset;
        VkDeviceSize size;
        Tiling tiling;
        Side side;
    };
    struct Gap {
        VkDeviceSize begin;
        VkDeviceSize end;
    };

    // The room between two spans, less margin and foreign pages. Null stands for the block's edge.
    Gap gap_between(const Span* before, const Span* after, Tiling tiling) const;
    std::optional<VkDeviceSize> fit_low(const Span* before, const Span* after,
                                        const Shape& shape) const;
    const Span* lowest(Side side) const;
    const Span* highest(Side side) const;

    std::map<VkDeviceSize, Span> spans;
};

VmaDetailedStatistics no_statistics();
void check_same(const VmaStatistics& actual, const VmaStatistics& expected);
void check_same(const VmaDetailedStatistics& actual, const VmaDetailedStatistics& expected);
