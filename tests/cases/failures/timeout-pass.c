// CALL: mirlab.trace("timeout-pass.c", target="x86_64", opt=3, timeout=4).failure.pass_name
// EXPECTED: "x86-isel". `timeout -s ABRT 4 llc-22 -O3` on its IR prints "Running pass 'X86 DAG->DAG Instruction Selection'".
extern struct page { int used, rest[4800]; } pages[];
void release(void) {
#pragma clang loop interleave_count(8) unroll_count(150)
  for (long k = 0; k < 4800; k++) pages[k].rest[k] = 7;
}
