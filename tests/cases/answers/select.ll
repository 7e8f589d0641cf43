target triple = "x86_64-unknown-linux-gnu"

define i32 @fine(i32 %a) {
  ret i32 %a
}

define <4 x float> @broken(<4 x float> %start, ptr %p) {
entry:
  br label %again

again:
  %x = phi <4 x float> [ %start, %entry ], [ %r, %again ]
  %a = fmul <4 x float> %x, %x
  %b = fmul <4 x float> %a, %a
  %c = fmul <4 x float> %b, %b
  %d = fmul <4 x float> %c, %c
  %r = call <4 x float> @llvm.x86.sse3.hadd.ps(<4 x float> %d, <4 x float> %d)
  %done = load volatile i1, ptr %p
  br i1 %done, label %out, label %again

out:
  ret <4 x float> %x
}
