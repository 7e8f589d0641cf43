kernel void blur(global float *out, global const float *in, local float *tile, global int *count, int n) {
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = in[i] * 0.5f;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  float sum = 0;
  for (int k = 0; k < n; k++)
    if (tile[k] > 1.0f)
      sum += tile[i + k] / in[k];
  out[i] = sum;
  __builtin_amdgcn_s_sendmsg(1, 0);
  count[i] = __builtin_amdgcn_s_getreg(6145) + __builtin_amdgcn_ds_swizzle(i, 1055);
}
