; Names that look like the punctuation of a node's line.
@"a, t1 <b" = global i32 0
@"c>) = \22d'" = global i32 0
@"caf\C3\A9\0Ae" = global i32 0
declare i32 @"-[Some class:with:]"(i32)

define i32 @"it's: f"(ptr %"p, (q", i32 %"t9") {
"first>, t2":
  %"slot) 'x" = alloca [2 x i64]
  call void @llvm.memset.p0.i64(ptr %"slot) 'x", i8 1, i64 16, i1 true)
  %a = load i32, ptr @"a, t1 <b"
  %b = load volatile i32, ptr @"c>) = \22d'"
  store i32 %a, ptr %"p, (q"
  store i32 %b, ptr @"caf\C3\A9\0Ae"
  %c = icmp eq i32 %a, %"t9"
  br i1 %c, label %"it's (0x1f> \22", label %"a:b = c"
"it's (0x1f> \22":
  %r = call i32 @"-[Some class:with:]"(i32 %b)
  br label %"a:b = c"
"a:b = c":
  %s = phi i32 [ %r, %"it's (0x1f> \22" ], [ 1, %"first>, t2" ]
  ret i32 %s
}
