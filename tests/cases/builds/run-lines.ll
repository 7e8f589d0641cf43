; RUN: llc -mtriple=riscv64 -mattr=+m,+zbb -verify-machineinstrs < %s \
; RUN:   | FileCheck %s --check-prefix=ZBB
; RUN: llc -mtriple=aarch64 -O0 -global-isel %s -o - | FileCheck %s --check-prefix=A64
define i64 @least(i64 %a, i64 %b) {
; ZBB: min a0, a0, a1
; A64: csel
  %less = icmp slt i64 %a, %b
  %r = select i1 %less, i64 %a, i64 %b
  ret i64 %r
}
