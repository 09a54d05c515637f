// Adds up every word of the buffers in a table. Each buffer is shared by a row of work groups.
// After a change, run this in its folder:
//   glslang --target-env vulkan1.3 -g0 -x -o buffer_reader.spv.inc buffer_reader.comp
#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 256) in;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Contents { uvec4 vectors[]; };
struct Entry {
    Contents contents;
    uint vectorCount;
    uint padding;
};
layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table { Entry entries[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Sum { uint value; };
layout(push_constant) uniform Arguments {
    Table table;
    Sum sum;
};

shared uint groupSum;

void main() {
    if (gl_LocalInvocationIndex == 0) {
        groupSum = 0;
    }
    barrier();
    Contents contents = table.entries[gl_WorkGroupID.y].contents;
    const uint count = table.entries[gl_WorkGroupID.y].vectorCount;
    const uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    uvec4 own = uvec4(0);
    for (uint i = gl_GlobalInvocationID.x; i < count; i += stride) {
        own += contents.vectors[i];
    }
    atomicAdd(groupSum, own.x + own.y + own.z + own.w);
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        atomicAdd(sum.value, groupSum);
    }
}
