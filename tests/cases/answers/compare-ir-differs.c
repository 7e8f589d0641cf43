void bump(int *p, int n) {
  for (int i = 0; i < n; i++) p[i] += 1;
}
