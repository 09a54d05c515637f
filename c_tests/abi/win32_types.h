// Includes Vulkan's header with its Win32 part, on any platform.
#pragma once

#ifdef _WIN32
#define VK_USE_PLATFORM_WIN32_KHR
#include <vulkan/vulkan.h>
#else
#include <vulkan/vulkan.h>

typedef void *HANDLE, *HINSTANCE, *HMONITOR, *HWND;
typedef uint32_t DWORD;
typedef const uint16_t* LPCWSTR;
typedef struct SECURITY_ATTRIBUTES SECURITY_ATTRIBUTES;

#include <vulkan/vulkan_win32.h>
#endif
