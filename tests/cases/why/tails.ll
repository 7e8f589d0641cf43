; Blocks that end alike: at length in @long_tail, and in one instruction in @short_tail.
target triple = "x86_64-unknown-linux-gnu"
declare void @note(i64)
declare void @other()
@total = dso_local global i64 0

define void @long_tail(i1 %c) nounwind {
entry:
  br i1 %c, label %left, label %right
left:
  call void @other()
  call void @note(i64 1)
  call void @note(i64 2)
  br label %end
right:
  call void @note(i64 9)
  call void @note(i64 1)
  call void @note(i64 2)
  br label %end
end:
  call void @other()
  call void @other()
  call void @other()
  ret void
}

define void @short_tail(i32 %n) nounwind {
entry:
  switch i32 %n, label %last [i32 1, label %one
                              i32 7, label %two]
one:
  call void @note(i64 1)
  store volatile i64 5, ptr @total
  br label %end
two:
  call void @other()
  store volatile i64 5, ptr @total
  br label %end
last:
  call void @note(i64 3)
  store volatile i64 6, ptr @total
  br label %end
end:
  call void @other()
  call void @other()
  call void @other()
  ret void
}
