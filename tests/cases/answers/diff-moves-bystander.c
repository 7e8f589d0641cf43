void square(int *p, int a) {
  p[0] = 0;
  p[4] = 0;
  int area = a * a, size = area, cost = area;
  p[8] = cost;
}
