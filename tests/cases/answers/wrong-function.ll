target triple = "x86_64-unknown-linux-gnu"

define void @broken(i32 %a) {
  call void asm sideeffect "# needs a constant", "n"(i32 %a)
  ret void
}

define i32 @fine(i32 %a) {
  ret i32 %a
}
