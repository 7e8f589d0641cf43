target triple = "x86_64-unknown-linux-gnu"

declare void @tick()

define double @hold(double %x) {
  call void @tick()
  ret double %x
}
