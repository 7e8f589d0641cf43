define void @f(ptr %p, i64 %k, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %t = call i64 asm "lea 1($1), $0", "=r,r,~{dirflag},~{fpsr},~{flags}"(i64 %k) nounwind memory(none)
  %a = getelementptr i64, ptr %p, i64 %i
  store i64 %t, ptr %a
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
