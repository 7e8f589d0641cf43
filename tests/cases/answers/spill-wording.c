void integers(volatile long *p) {
  long v0 = *p, v1 = *p, v2 = *p, v3 = *p, v4 = *p, v5 = *p, v6 = *p, v7 = *p;
  long v8 = *p, v9 = *p, v10 = *p, v11 = *p, v12 = *p, v13 = *p, v14 = *p;
  *p = v0; *p = v1; *p = v2; *p = v3; *p = v4; *p = v5; *p = v6; *p = v7;
  *p = v8; *p = v9; *p = v10; *p = v11; *p = v12; *p = v13; *p = v14;
}

void doubles(volatile double *p) {
  double v0 = *p, v1 = *p, v2 = *p, v3 = *p, v4 = *p, v5 = *p, v6 = *p, v7 = *p;
  double v8 = *p, v9 = *p, v10 = *p, v11 = *p, v12 = *p, v13 = *p, v14 = *p, v15 = *p;
  double v16 = *p;
  *p = v0; *p = v1; *p = v2; *p = v3; *p = v4; *p = v5; *p = v6; *p = v7;
  *p = v8; *p = v9; *p = v10; *p = v11; *p = v12; *p = v13; *p = v14; *p = v15;
  *p = v16;
}

void tick(void);
void across(volatile long *p, volatile int *q) {
  long a = *p, b = *p, c = *p, d = *p, e = *p;
  int x = *q, y = *q;
  tick();
  *q = x >> 8 & 255; *q = y >> 8 & 255;
  *p = a; *p = b; *p = c; *p = d; *p = e;
}
