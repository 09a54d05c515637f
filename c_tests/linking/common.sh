# shellcheck shell=bash disable=SC2034,SC2153 # Its variables come from ctest and go to the scripts.
# What the linking tests share. ctest passes these variables:
#
#   INCLUDE_DIR, VULKAN_INCLUDE_DIR   the folders of our headers and of Vulkan's
#   STATIC_LIBRARY, SHARED_LIBRARY    the files to link
#   SYSTEM_LIBRARIES                  what the manual says to link beside the static library
#   TARGET_FLAGS                      what makes the compiler build for the library's platform
#   EMULATOR                          what runs that platform's programs, if the host does not

set -euo pipefail
export LC_ALL=C

read -ra system_libraries <<<"$SYSTEM_LIBRARIES"
read -ra target_flags <<<"${TARGET_FLAGS:-}"
sources=$(dirname "${BASH_SOURCE[0]}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
