// What a pool holds follows what is live, however much was live before.
#include "allocations.h"

#include <stdlib.h>

enum { MOST = 60000, FRAMES = 900 };

// Between the two, and evenly spread over each doubling.
static VkDeviceSize draw_size(Random* random, VkDeviceSize least, VkDeviceSize most) {
    VkDeviceSize size = least;
    for (VkDeviceSize limit = least; limit < most && random_below(random, 5) != 0; limit *= 2) {
        size = limit + random_below(random, limit);
    }
    return size < most ? size : most;
}

// Allocations of a default pool or, given a block, of a virtual one.
typedef struct Scene {
    VmaVirtualBlock block;
    VkDeviceSize least, most;
    Random random;
    size_t count;
    VkDeviceSize live;
    struct {
        VmaAllocation real;
        VmaVirtualAllocation virtual;
        VkDeviceSize size;
    } items[MOST];
} Scene;

static bool try_to_add(Scene* scene, VkDeviceSize size) {
    const VkMemoryRequirements needs = {size, 256, 1};
    const VmaVirtualAllocationCreateInfo info = {size, 256};
    const size_t at = scene->count;
    CHECK_LT(at, MOST);
    const VkResult result =
        scene->block ? vmaVirtualAllocate(scene->block, &info, &scene->items[at].virtual, NULL)
                     : vmaAllocateMemory(allocator, &needs, &(VmaAllocationCreateInfo){0},
                                         &scene->items[at].real, NULL);
    scene->items[at].size = size;
    scene->count += result == VK_SUCCESS;
    scene->live += result == VK_SUCCESS ? size : 0;
    return result == VK_SUCCESS;
}

static void grow_to(Scene* scene, VkDeviceSize bytes) {
    while (scene->live < bytes) {
        CHECK(try_to_add(scene, draw_size(&scene->random, scene->least, scene->most)));
    }
}

static void shrink_to(Scene* scene, VkDeviceSize bytes) {
    while (scene->live > bytes) {
        const size_t at = random_below(&scene->random, scene->count);
        scene->block ? vmaVirtualFree(scene->block, scene->items[at].virtual)
                     : vmaFreeMemory(allocator, scene->items[at].real);
        scene->live -= scene->items[at].size;
        scene->items[at] = scene->items[--scene->count];
    }
}

static Scene* open_scene(VkDeviceSize least, VkDeviceSize most, uint64_t seed) {
    static const VkDeviceSize limit = 4 * GIB;
    START(.custom_gpu = one_type(LOCAL), .info.pHeapSizeLimit = &limit);
    Scene* scene = calloc(1, sizeof *scene);
    CHECK(scene);
    scene->least = least;
    scene->most = most;
    scene->random = (Random){seed};
    return scene;
}

static void close_scene(Scene* scene) {
    shrink_to(scene, 0);
    vmaDestroyVirtualBlock(scene->block);
    free(scene);
}

TEST(blocks_drain_after_a_scene_has_shrunk_and_a_large_request_succeeds) {
    for (int run = 0; run < 4; ++run) {
        const bool is_virtual = run & 1, has_one_size = run & 2;
        Scene* scene =
            open_scene(has_one_size ? 64 * KIB : 32 * KIB, has_one_size ? 64 * KIB : MIB, run);
        if (is_virtual) {
            CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){4 * GIB}, &scene->block));
        }
        grow_to(scene, 3500 * MIB);
        for (int frame = 0; frame < FRAMES; ++frame) {
            shrink_to(scene, 346 * MIB);
            grow_to(scene, 350 * MIB);
        }
        vmaxTrim(allocator, NULL);
        CHECK_LE(sim_usage(sim).bytes, 512 * MIB);
        CHECK(try_to_add(scene, GIB));
        close_scene(scene);
    }
}

TEST(a_full_heap_goes_on_serving_large_requests) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
        Scene* scene = open_scene(2 * MIB, 200 * MIB, seed);
        for (int i = 0; i < 5000; ++i) {
            grow_to(scene, 2900 * MIB);
            shrink_to(scene, 2900 * MIB - 1);
        }
        close_scene(scene);
    }
}
