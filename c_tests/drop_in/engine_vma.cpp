// The engine's implementation file, as C++. It is alone in a static library.

#include "engine_macros.h"

#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>
