// EXPECTED: that the prologue stays in bb.0, because bb.0 copies `value` into the callee-saved $x8 (`mv s0, a1` in the assembly).
void note(void);
long logged(long loud, long value) {
  if (loud) note();
  return value;
}
