; CALL: mirlab.trace("cannot-select-origin.ll").failure.instruction
; EXPECTED: the call of llvm.x86.bmi.bzhi.32, and that it needs +bmi2: with features="+bmi2" there is no failure.
target triple = "x86_64-linux-gnu"
declare i32 @llvm.x86.bmi.bzhi.32(i32, i32)
define i32 @low_bits(i32 %x, i32 %n) {
  %m = call i32 @llvm.x86.bmi.bzhi.32(i32 %x, i32 %n)
  ret i32 %m
}
