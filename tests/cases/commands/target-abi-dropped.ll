; RUN: llc -mtriple=riscv64 -mattr=+d -target-abi=lp64 < %s
define double @f(double %a, double %b) {
  %s = fadd double %a, %b
  ret double %s
}
