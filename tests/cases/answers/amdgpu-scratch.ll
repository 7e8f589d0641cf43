define amdgpu_kernel void @f(i32 %i) {
  %s = alloca [4096 x i32], addrspace(5)
  %q = getelementptr i32, ptr addrspace(5) %s, i32 %i
  store volatile i32 1, ptr addrspace(5) %q
  ret void
}
