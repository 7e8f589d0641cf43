__thread int depth;
float blend(float, float);
float enter(float a, float b) { depth++; return blend(a * b, a) + b; }
