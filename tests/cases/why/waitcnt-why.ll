; EXPECTED: 3952 read as vmcnt(0), as the assembly has it, and that the wait in %second is for the load of %base, still pending on the path that skips %first.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @gather(ptr addrspace(1) %out, ptr addrspace(1) %table, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %on = icmp ult i32 %id, %n
  %slot = getelementptr ptr addrspace(1), ptr addrspace(1) %table, i32 %id
  %base = load ptr addrspace(1), ptr addrspace(1) %slot
  br i1 %on, label %first, label %mid
first:
  %a = load i32, ptr addrspace(1) %base
  %o = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %a, ptr addrspace(1) %o
  br label %mid
mid:
  %on2 = icmp ugt i32 %id, 3
  br i1 %on2, label %second, label %end
second:
  %p = getelementptr i32, ptr addrspace(1) %base, i64 64
  %b = load volatile i32, ptr addrspace(1) %p
  store i32 %b, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
