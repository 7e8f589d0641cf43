void crowd(volatile long *p) {
  long v0 = *p, v1 = *p, v2 = *p, v3 = *p, v4 = *p, v5 = *p, v6 = *p, v7 = *p;
  long v8 = *p, v9 = *p, v10 = *p, v11 = *p, v12 = *p, v13 = *p, v14 = *p, v15 = *p;
  long v16 = *p, v17 = *p, v18 = *p, v19 = *p, v20 = *p, v21 = *p, v22 = *p, v23 = *p;
  long v24 = *p, v25 = *p, v26 = *p, v27 = *p, v28 = *p;
  *p = v0; *p = v1; *p = v2; *p = v3; *p = v4; *p = v5; *p = v6; *p = v7;
  *p = v8; *p = v9; *p = v10; *p = v11; *p = v12; *p = v13; *p = v14; *p = v15;
  *p = v16; *p = v17; *p = v18; *p = v19; *p = v20; *p = v21; *p = v22; *p = v23;
  *p = v24; *p = v25; *p = v26; *p = v27; *p = v28;
}
