target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @crowd(ptr addrspace(1) %p) #0 {
  %v0 = load volatile i32, ptr addrspace(1) %p
  %v1 = load volatile i32, ptr addrspace(1) %p
  %v2 = load volatile i32, ptr addrspace(1) %p
  %v3 = load volatile i32, ptr addrspace(1) %p
  %v4 = load volatile i32, ptr addrspace(1) %p
  %v5 = load volatile i32, ptr addrspace(1) %p
  %v6 = load volatile i32, ptr addrspace(1) %p
  %v7 = load volatile i32, ptr addrspace(1) %p
  %v8 = load volatile i32, ptr addrspace(1) %p
  %v9 = load volatile i32, ptr addrspace(1) %p
  %v10 = load volatile i32, ptr addrspace(1) %p
  %v11 = load volatile i32, ptr addrspace(1) %p
  %v12 = load volatile i32, ptr addrspace(1) %p
  %v13 = load volatile i32, ptr addrspace(1) %p
  %v14 = load volatile i32, ptr addrspace(1) %p
  %v15 = load volatile i32, ptr addrspace(1) %p
  %v16 = load volatile i32, ptr addrspace(1) %p
  %v17 = load volatile i32, ptr addrspace(1) %p
  %v18 = load volatile i32, ptr addrspace(1) %p
  %v19 = load volatile i32, ptr addrspace(1) %p
  %v20 = load volatile i32, ptr addrspace(1) %p
  %v21 = load volatile i32, ptr addrspace(1) %p
  %v22 = load volatile i32, ptr addrspace(1) %p
  %v23 = load volatile i32, ptr addrspace(1) %p
  %v24 = load volatile i32, ptr addrspace(1) %p
  %v25 = load volatile i32, ptr addrspace(1) %p
  %v26 = load volatile i32, ptr addrspace(1) %p
  %v27 = load volatile i32, ptr addrspace(1) %p
  %v28 = load volatile i32, ptr addrspace(1) %p
  %v29 = load volatile i32, ptr addrspace(1) %p
  store volatile i32 %v0, ptr addrspace(1) %p
  store volatile i32 %v1, ptr addrspace(1) %p
  store volatile i32 %v2, ptr addrspace(1) %p
  store volatile i32 %v3, ptr addrspace(1) %p
  store volatile i32 %v4, ptr addrspace(1) %p
  store volatile i32 %v5, ptr addrspace(1) %p
  store volatile i32 %v6, ptr addrspace(1) %p
  store volatile i32 %v7, ptr addrspace(1) %p
  store volatile i32 %v8, ptr addrspace(1) %p
  store volatile i32 %v9, ptr addrspace(1) %p
  store volatile i32 %v10, ptr addrspace(1) %p
  store volatile i32 %v11, ptr addrspace(1) %p
  store volatile i32 %v12, ptr addrspace(1) %p
  store volatile i32 %v13, ptr addrspace(1) %p
  store volatile i32 %v14, ptr addrspace(1) %p
  store volatile i32 %v15, ptr addrspace(1) %p
  store volatile i32 %v16, ptr addrspace(1) %p
  store volatile i32 %v17, ptr addrspace(1) %p
  store volatile i32 %v18, ptr addrspace(1) %p
  store volatile i32 %v19, ptr addrspace(1) %p
  store volatile i32 %v20, ptr addrspace(1) %p
  store volatile i32 %v21, ptr addrspace(1) %p
  store volatile i32 %v22, ptr addrspace(1) %p
  store volatile i32 %v23, ptr addrspace(1) %p
  store volatile i32 %v24, ptr addrspace(1) %p
  store volatile i32 %v25, ptr addrspace(1) %p
  store volatile i32 %v26, ptr addrspace(1) %p
  store volatile i32 %v27, ptr addrspace(1) %p
  store volatile i32 %v28, ptr addrspace(1) %p
  store volatile i32 %v29, ptr addrspace(1) %p
  ret void
}

attributes #0 = { "amdgpu-num-vgpr"="24" }
