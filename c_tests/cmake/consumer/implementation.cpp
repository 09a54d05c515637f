// The one file in which a project configures VMA. game.cpp checks that the setting took effect.
#define VMA_MIN_ALIGNMENT 4096
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>
