// EXPECTED: that the last two stores stay apart because STPQi's offset ends at 63 (1008 bytes), by the Arm manual.
typedef long v2 __attribute__((vector_size(16)));
void fill(v2 *p, v2 x) { p[62] = x; p[63] = x; p[64] = x; p[65] = x; }
