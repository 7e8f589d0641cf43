target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)

define void @colons() {
  %"box::Pair" = alloca i64
  call void @use(ptr %"box::Pair")
  ret void
}

define void @equals() {
  %"n=1" = alloca i64
  call void @use(ptr %"n=1")
  ret void
}

define void @comma() {
  %"left, right" = alloca i64
  call void @use(ptr %"left, right")
  ret void
}
