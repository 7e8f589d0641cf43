declare i32 @callee(i32, ptr)
@table = global [4 x i32] zeroinitializer

define i32 @by_seven(i32 %x) {
  %q = udiv i32 %x, 7
  ret i32 %q
}

; Illegal types, a load that can be narrowed, a call, a switch and a phi.
define i32 @mixed(i128 %a, i7 %b, ptr %p, <3 x i16> %v, i32 %k, float %f) {
entry:
  %wide = add i128 %a, 12345
  store i128 %wide, ptr %p
  %odd = mul nsw i7 %b, 3
  %ext = sext i7 %odd to i32
  %sum = add <3 x i16> %v, %v
  %q = getelementptr i8, ptr %p, i64 32
  store <3 x i16> %sum, ptr %q
  %word = load i32, ptr @table
  %byte = and i32 %word, 255
  switch i32 %k, label %done [ i32 1, label %call
                               i32 70, label %count ]
call:
  %r = call i32 @callee(i32 %ext, ptr %p)
  br label %done
count:
  %n = call i32 @llvm.ctpop.i32(i32 %byte)
  %g = fmul float %f, 2.5
  %i = fptoui float %g to i32
  %m = sub i32 %n, %i
  br label %done
done:
  %result = phi i32 [ %byte, %entry ], [ %r, %call ], [ %m, %count ]
  ret i32 %result
}
