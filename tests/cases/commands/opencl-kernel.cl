__kernel void k(__global float *a) { a[__builtin_amdgcn_workitem_id_x()] *= 2; }
