; The loop multiplies its index by 1001, until LSR gives it a pointer that steps.
define i32 @strided(i8* %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %offset = mul i64 %i, 1001
  %at = getelementptr i8, i8* %p, i64 %offset
  %byte = load i8, i8* %at
  %wide = zext i8 %byte to i32
  %more = add i32 %sum, %wide
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}
