define i64 @f(ptr %p, i64 %n, i64 %m) {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i1, %latch ]
  %s = phi i64 [ 0, %entry ], [ %s2, %latch ]
  %done = icmp eq i64 %i, %n
  br i1 %done, label %exit, label %inner
inner:
  %j = phi i64 [ 0, %outer ], [ %j1, %inner ]
  %t = phi i64 [ %s, %outer ], [ %s2, %inner ]
  %v = load i64, ptr %p
  %x = xor i64 %t, %j
  %s2 = mul i64 %x, %v
  %j1 = add i64 %j, 1
  %c = icmp eq i64 %j1, %m
  br i1 %c, label %latch, label %inner
latch:
  %i1 = add i64 %i, 1
  br label %outer
exit:
  ret i64 %s
}
