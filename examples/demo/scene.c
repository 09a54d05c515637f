// Loads a particle editor's scene. Its 10,000 small resources are more than the 4,096
// VkDeviceMemory objects that many drivers allow, so they have to share.

#include <stdio.h>
#include <time.h>

#include "resources.h"

enum {
    EFFECT_COUNT = 2000,
    PARTICLE_BYTES = 32,
    VERTEX_BYTES = 20,
    MEMORY_OBJECT_LIMIT = 100,
};

typedef struct Effect {
    Buffer particles, vertices, indices, parameters;
    Image sprite;
} Effect;

static Effect effects[EFFECT_COUNT];

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// Names show in dumps and in leak reports.
static void set_name(VmaAllocator allocator, VmaAllocation allocation, const char* part,
                     uint32_t effect) {
    char name[64];
    snprintf(name, sizeof name, "%s/effect %u", part, effect);
    vmaSetAllocationName(allocator, allocation, name);
}

static Effect create_effect(VmaAllocator allocator, uint32_t index) {
    // Sizes vary from effect to effect, and are the same in every run.
    const uint32_t particle_count = 64 + index * 7919 % 1500;
    const uint32_t vertex_count = 4 + index * 613 % 300;
    const uint32_t sprite_side = 16u << index % 4;

    const VkBufferUsageFlags uploaded = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const Effect effect = {
        .particles = create_buffer(allocator, particle_count * PARTICLE_BYTES,
                                   VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, HOST_NEVER),
        .vertices = create_buffer(allocator, vertex_count * VERTEX_BYTES,
                                  VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | uploaded, HOST_NEVER),
        .indices = create_buffer(allocator, vertex_count * 6 * sizeof(uint16_t),
                                 VK_BUFFER_USAGE_INDEX_BUFFER_BIT | uploaded, HOST_NEVER),
        .parameters =
            create_buffer(allocator, 256, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, HOST_WRITES),
        .sprite = create_texture(allocator, sprite_side),
    };
    set_name(allocator, effect.particles.allocation, "particles", index);
    set_name(allocator, effect.vertices.allocation, "vertices", index);
    set_name(allocator, effect.indices.allocation, "indices", index);
    set_name(allocator, effect.parameters.allocation, "parameters", index);
    set_name(allocator, effect.sprite.allocation, "sprite", index);
    return effect;
}

static void destroy_effect(VmaAllocator allocator, const Effect* effect) {
    destroy_buffer(allocator, &effect->particles);
    destroy_buffer(allocator, &effect->vertices);
    destroy_buffer(allocator, &effect->indices);
    destroy_buffer(allocator, &effect->parameters);
    destroy_image(allocator, &effect->sprite);
}

// Whether the user deletes an effect: in runs, and more often among the newer ones.
static bool is_deleted(uint32_t index) {
    return index / 16 * 1237 % EFFECT_COUNT < index * index / EFFECT_COUNT;
}

static void destroy_effects(VmaAllocator allocator, bool deleted) {
    for (uint32_t i = 0; i < EFFECT_COUNT; ++i) {
        if (is_deleted(i) == deleted) {
            destroy_effect(allocator, &effects[i]);
        }
    }
}

static VmaStatistics total_statistics(VmaAllocator allocator) {
    VmaTotalStatistics statistics;
    vmaCalculateStatistics(allocator, &statistics);
    return statistics.total.statistics;
}

static bool write_dump(VmaAllocator allocator, const char* path) {
    FILE* file = fopen(path, "wb");
    if (!file) {
        perror(path);
        return false;
    }
    char* json;
    vmaBuildStatsString(allocator, &json, VK_TRUE);
    bool written = json && fputs(json, file) >= 0;
    vmaFreeStatsString(allocator, json);
    written &= fclose(file) == 0;
    if (written) {
        printf("  every block and allocation is listed in %s\n", path);
    } else {
        perror(path);
    }
    return written;
}

bool load_scene(const Device* device, VmaAllocator allocator, const char* dump_path) {
    const double start = milliseconds();
    for (uint32_t i = 0; i < EFFECT_COUNT; ++i) {
        effects[i] = create_effect(allocator, i);
    }
    const double elapsed = milliseconds() - start;

    const VmaStatistics loaded = total_statistics(allocator);
    printf("\nA particle editor's scene of %d effects\n", EFFECT_COUNT);
    printf("  %u buffers and images in %u VkDeviceMemory objects\n", loaded.allocationCount,
           loaded.blockCount);
    printf("  %.1f MiB of resources in %.1f MiB of memory\n", MIB(loaded.allocationBytes),
           MIB(loaded.blockBytes));
    printf("  loaded in %.1f ms, the driver's %stime included\n", elapsed,
           device->validated ? "and the validation layer's " : "");

    destroy_effects(allocator, true);
    const VmaStatistics edited = total_statistics(allocator);
    printf("  after deleting some effects: %u allocations, %.1f MiB in %.1f MiB of memory\n",
           edited.allocationCount, MIB(edited.allocationBytes), MIB(edited.blockBytes));
    const bool dumped = write_dump(allocator, dump_path);

    destroy_effects(allocator, false);
    const VmaStatistics unloaded = total_statistics(allocator);
    printf("  after unloading: %u allocations, %.1f MiB kept for reuse\n", unloaded.allocationCount,
           MIB(unloaded.blockBytes));

    return dumped && loaded.blockCount < MEMORY_OBJECT_LIMIT && unloaded.allocationCount == 0;
}
