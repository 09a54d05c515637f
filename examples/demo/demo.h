// What the parts of the demo share.
#pragma once

#include <stdbool.h>
#include <vk_mem_alloc.h>

#include "device.h"

#define MIB(bytes) ((double)(bytes) / (1024.0 * 1024.0))

// Ends the program unless a call returns VK_SUCCESS.
#define REQUIRE(call) require_success((call), #call)
void require_success(VkResult result, const char* call);

// Lists the device's heaps, and the memory types of each.
void print_heaps(VmaAllocator allocator);

// Sends a mesh, a texture and uniforms to the GPU. Returns whether all came back unchanged.
bool make_round_trip(const Device* device, VmaAllocator allocator);

// Loads and unloads a large scene, and describes it as JSON in the file `dump_path`. Returns
// whether the scene shared its memory as it should, and the file was written.
bool load_scene(const Device* device, VmaAllocator allocator, const char* dump_path);
