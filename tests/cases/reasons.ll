target triple = "x86_64-unknown-linux-gnu"

declare i32 @g(i32)

define i32 @early_exit(i32 %x) nounwind {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %slow, label %done
slow:
  %a = call i32 @g(i32 1)
  %b = call i32 @g(i32 2)
  %sum = add i32 %a, %b
  ret i32 %sum
done:
  ret i32 1
}

define i32 @total(ptr %p, i64 %n) nounwind {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr [3 x i32], ptr %p, i64 %i
  %item = load i32, ptr %at
  %more = add i32 %sum, %item
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}
