define void @f(ptr %p, i64 %n) {
entry:
  store volatile i64 77, ptr %p
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  store volatile i64 %i, ptr %p
  br label %inner
inner:
  store volatile i64 77, ptr %p
  store volatile i64 99, ptr %p
  %j = load volatile i64, ptr %p
  %c = icmp eq i64 %j, 0
  br i1 %c, label %latch, label %inner
latch:
  %next = add i64 %i, 1
  %d = icmp eq i64 %next, %n
  br i1 %d, label %exit, label %outer
exit:
  ret void
}
