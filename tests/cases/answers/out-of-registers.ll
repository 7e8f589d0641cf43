target triple = "i686-unknown-linux-gnu"

define i32 @fine(i32 %a) {
  ret i32 %a
}

define void @too_many(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h) {
  call void asm sideeffect "# eight inputs", "r,r,r,r,r,r,r,r"(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h)
  ret void
}

define i32 @also_fine(i32 %a) {
  ret i32 %a
}
