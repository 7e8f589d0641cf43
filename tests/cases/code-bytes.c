int s0, d0, s1, d1, s2, d2, s3, d3, s4, d4, s5, d5, s6, d6, s7, d7, s8, d8, s9, d9;
void bump(void) {
  int t0 = s0 + 1, t1 = s1 + 1, t2 = s2 + 1, t3 = s3 + 1, t4 = s4 + 1, t5 = s5 + 1, t6 = s6 + 1, t7 = s7 + 1, t8 = s8 + 1, t9 = s9 + 1;
  d0 = t0; d1 = t1; d2 = t2; d3 = t3; d4 = t4; d5 = t5; d6 = t6; d7 = t7; d8 = t8; d9 = t9;
}
