// Mathematical functions that a CPU's compiler can inline and vectorise, unlike the driver's own.
// They have no loops that outlast unrolling, no tables, and no branch that cannot be a select.
//
// Each is written once for both precisions, and c_maths.py fills in:
//   T, U, S                           the real type, and the unsigned and signed ones of its size
//   BITS, FRACTION, BIAS              its width, its fraction's width, and its exponent's bias
//   EITHER(single; double)            what differs between the two
//   POLYNOMIAL(x; single; double)     by its coefficients, the constant first
// v_name stands in for OpenCL's `name`, if there is one.
//
// No sum has a product as an operand, so results do not depend on FP_CONTRACT. A constant in two
// parts is its nearest value and what that leaves. Coefficients are least-squares fits on Chebyshev
// nodes, weighted by their effect on the result, and rounded one at a time with the rest refitted.

// Adding a whole half would round the number just below a half up to one.
T v_round(T x)
{
  return trunc(x + copysign(EITHER(0.49999997; 0.49999999999999994), x));
}

// The whole number nearest to a*b, and in the low bits of `bits` as an integer.
T v_nearest(T a, T b, U *bits)
{
  T shift = EITHER(12582912.0; 6755399441055744.0), shifted = fma(a, b, shift);
  *bits = as_U(shifted);
  return shifted - shift;
}

// q, such that exp(x + tail) = 2**k * (1 + q).
T v_exp_reduced(T x, T tail, U *k)
{
  T n = v_nearest(x, EITHER(1.442695; 1.4426950408889634), k);
  T high = fma(n, EITHER(-0.6931472; -0.6931471805599453), x);
  T low = fma(n, EITHER(1.9046542e-09; -2.3190468138462996e-17), tail), r = high + low;
  T series = POLYNOMIAL(r;
    0.5, 0.16666664, 0.041666456, 0.00833389, 0.0013935788, 0.00019575763;
    0.5, 0.16666666666666685, 0.04166666666666652, 0.00833333333331594, 0.0013888888888971824,
    0.00019841269898740937, 2.4801587148106544e-05, 2.7557232748051676e-06,
    2.7557423202042284e-07, 2.511271282730389e-08, 2.0869574735277285e-09);
  return high + fma(r * r, series, low);
}

// 2**k * (1 + q). Two factors reach the subnormal numbers and infinity.
T v_exp_scaled(T q, U k)
{
  U both = k + 2 * BIAS, first = both >> 1;
  return (1 + q) * as_T(first << FRACTION) * as_T((both - first) << FRACTION);
}

// exp(x + tail), where the tail is within a few ulp of x.
T v_exp_sum(T x, T tail)
{
  U k;
  T q = v_exp_reduced(x, tail, &k), result = v_exp_scaled(q, k);
  return fabs(x) > EITHER(110; 750) ? (x < 0 ? 0 : (T)INFINITY) : result;
}

T v_exp(T x)
{
  return v_exp_sum(x, -0.0);
}

// f, such that x = 2**n * (1 + f) and 1 + f is between sqrt(0.5) and sqrt(2).
T v_log_reduced(T x, T *n)
{
  U root_half = EITHER(0x3f3504f3; 0x3fe6a09e667f3bcd);
  T whole = EITHER(8388608.0; 4503599627370496.0);
  bool is_subnormal = x < EITHER(FLT_MIN; DBL_MIN);
  U bits = as_U(is_subnormal ? x * whole : x) + (as_U(1.0) - root_half);
  *n = as_T(bits >> FRACTION | as_U(whole)) - (whole + BIAS + (is_subnormal ? (T)FRACTION : 0));
  return as_T((bits & (((U)1 << FRACTION) - 1)) + root_half) - 1;
}

// With s = f/(2 + f) and z = s*s, log(1 + f) = 2*atanh(s) = 2*s + s*z*(2/3 + z*series).
T v_log_series(T z)
{
  return POLYNOMIAL(z;
    0.4000016, 0.28546575, 0.23430432;
    0.4000000000000239, 0.28571428570044294, 0.22222222528754548, 0.18181783660315645,
    0.15386787573987357, 0.132561560535871, 0.13202150523111494);
}

// The logarithm of x, given what it is if x is positive and finite.
T v_log_special(T x, T usual)
{
  T special = x == 0 ? (T)-INFINITY : x < 0 ? (T)NAN : x;
  return (x > 0) & (x < (T)INFINITY) ? usual : special;
}

T v_log(T x)
{
  T n, f = v_log_reduced(x, &n), s = f / (2 + f), z = s * s;
  // 2*s = f - s*f, and f is exact.
  T rest = fma(z, fma(z, v_log_series(z), EITHER(0.6666667; 0.6666666666666666)), -f);
  T small = fma(s, rest, n * EITHER(-1.9046542e-09; 2.3190468138462996e-17));
  return v_log_special(x, fma(n, EITHER(0.6931472; 0.6931471805599453), f + small));
}

// log(x) as the result plus a tail, with about ten bits more than T has.
T v_log_sum(T x, T *tail)
{
  T n, f = v_log_reduced(x, &n), inverse = 1 / (2 + f);
  T s = f * inverse, s_low = fma(-s, f, fma(-2.0, s, f)) * inverse;
  T z = s * s, cube = z * s, cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube));
  T twice = s + s, two_thirds = EITHER(0.6666667; 0.6666666666666666);
  T head = fma(cube, two_thirds, twice), low = fma(cube, two_thirds, twice - head);
  low = fma(cube_low, two_thirds, low);
  low = fma(s_low + s_low, fma(z, z, z) + 1, low);
  // The first part of log(2) is short, so that its multiples are exact.
  T octaves = n * EITHER(0.69314575; 0.6931471805601177), high = octaves + head;
  low += fma(n, EITHER(1.4286068e-06; -1.7239444525614835e-13), (octaves - high) + head);
  low = fma(cube, fma(z, v_log_series(z), EITHER(-1.9868216e-08; 3.700743415417188e-17)), low);
  T sum = high + low;
  *tail = (high - sum) + low;
  return sum;
}

T v_log10(T x)
{
  T tail, head = v_log_sum(x, &tail), scale = EITHER(0.4342945; 0.4342944819032518);
  T low = fma(tail, scale, head * EITHER(-1.010305e-08; 1.098319650216765e-17));
  return v_log_special(x, fma(head, scale, low));
}

T v_pow(T x, T y)
{
  T size = fabs(x), tail, head = v_log_special(size, v_log_sum(size, &tail));
  T product = y * head, result = v_exp_sum(product, fma(y, tail, fma(y, head, -product)));
  result = (y == 0) | (size == 1) ? 1 : result;
  bool is_whole = trunc(y) == y, is_odd = is_whole & (trunc(y / 2) != y / 2);
  result = is_odd ? copysign(result, x) : result;
  return (x < 0) & (x > (T)-INFINITY) & !is_whole ? (T)NAN : result;
}

// exp(x) - 1, for x between 0 and 80.
T v_exp_less_one(T x)
{
  U k;
  T q = v_exp_reduced(x, -0.0, &k), power = as_T((k + BIAS) << FRACTION);
  return fma(power, q, power - 1);
}

T v_tanh(T x)
{
  T size = fabs(x), e = v_exp_less_one(size + size);
  return copysign(size > 20 ? 1 : e / (e + 2), x);
}

// exp(x)/2, which is finite for a little longer than exp(x) is.
T v_half_exp(T x)
{
  U k;
  T q = v_exp_reduced(x, -0.0, &k), result = v_exp_scaled(q, k - 1);
  return x > EITHER(110; 750) ? (T)INFINITY : result;
}

T v_cosh(T x)
{
  T rising = v_half_exp(fabs(x));
  return rising + 0.25 / rising;
}

T v_sinh(T x)
{
  T size = fabs(x), e = v_exp_less_one(size), large = v_half_exp(size);
  return copysign(size > 20 ? large : (e + e / (e + 1)) / 2, x);
}

U v_mul_hi(U a, U b)
{
  U width = BITS / 2, mask = ((U)1 << width) - 1;
  U first = (a >> width) * (b & mask) + ((a & mask) * (b & mask) >> width);
  U second = (a & mask) * (b >> width) + (first & mask);
  return (a >> width) * (b >> width) + (first >> width) + (second >> width);
}

// v_angle_reduced for a large x. The earlier bits of 2/pi give only whole turns and the later ones
// too little to matter, so the significand is multiplied by the three words in between.
T v_large_angle_reduced(T x, U *quadrant)
{
  // Half a word of zeros, then 2/pi.
  U w[] = {EITHER(
    0x0000a2f9, 0x836e4e44, 0x1529fc27, 0x57d1f534, 0xddc0db62, 0x95993c43, 0x9041fe51;
    0x00000000a2f9836e, 0x4e441529fc2757d1, 0xf534ddc0db629599, 0x3c439041fe5163ab,
    0xdebbc561b7246e3a, 0x424dd2e006492eea, 0x09d1921cfe1deb1c, 0xb129a73ee88235f5,
    0x2ebb4484e99c7026, 0xb45f7e413991d639, 0x835339f49c845f8b, 0xbdf9283b1ff897ff,
    0xde05980fef2f118b, 0x5a0a6d1f6d367ecf, 0x27cb09b74f463f66, 0x9e5fea2d7527bac7,
    0xebe5f17b3d0739f7, 0x8a5292ea6bfb5fb1, 0x1f8d5d0856033046)};
  U offset = (as_U(x) >> FRACTION) - (BIAS + FRACTION + 2 - BITS / 2), shift = offset % BITS;
  #pragma unroll
  for (int step = EITHER(2; 8); step > 0; step /= 2) {
    #pragma unroll
    for (int i = 0; i < EITHER(5; 11); i++) {
      U here = w[i], later = w[i + step];
      w[i] = offset / BITS & step ? later : here;
    }
  }
  #pragma unroll
  for (int i = 0; i < 3; i++) w[i] = w[i] << shift | w[i + 1] >> 1 >> (BITS - 1 - shift);
  U one = (U)1 << FRACTION, significand = (as_U(x) & (one - 1)) | one;
  U middle = significand * w[1], low = middle + v_mul_hi(significand, w[2]);
  U high = significand * w[0] + v_mul_hi(significand, w[1]) + (low < middle) + (low >> (BITS - 1));
  // The top two bits count quadrants. What follows them is signed, and so is the low word.
  S part = (S)(high << 2) >> 2;
  *quadrant = (high - part) >> (BITS - 2);
  T head = part, word = EITHER(2.3283064e-10; 5.421010862427522e-20);
  T tail = fma((T)(S)low, word, (T)(part - (S)head));
  T right_angle = EITHER(1.5707964; 1.5707963267948966);
  T rest = fma(head, EITHER(-4.371139e-08; 6.123233995736766e-17), tail * right_angle);
  return fma(head, right_angle, rest) * (4 * word);
}

// r, such that x = r + quadrant*pi/2 and r is within about pi/4 of zero. x is not negative.
T v_angle_reduced(T x, U *quadrant)
{
  if ((x > EITHER(1.0e5; 1.0e12)) & (x < (T)INFINITY)) return v_large_angle_reduced(x, quadrant);
  T n = v_nearest(x, EITHER(0.63661975; 0.6366197723675814), quadrant);
  T r = fma(n, EITHER(-1.5707964; -1.5707963267948966), x);
  r = fma(n, EITHER(4.371139e-08; -6.123233995736766e-17), r);
  return fma(n, EITHER(1.7151245e-15; 1.4973849048591698e-33), r);
}

// sin(r + quadrant*pi/2)
T v_sine(T r, U quadrant)
{
  T z = r * r;
  T odd = POLYNOMIAL(z;
    -0.16666654, 0.00833211, -0.00019508562;
    -0.16666666666666627, 0.008333333333321136, -0.0001984126982877408, 2.755731332799228e-06,
    -2.5050700243724358e-08, 1.5893389759682302e-10);
  T even = POLYNOMIAL(z;
    -0.5, 0.041666646, -0.0013887302, 2.4430881e-05;
    -0.5, 0.04166666666666659, -0.0013888888888872158, 2.4801587288254125e-05,
    -2.7557313995896176e-07, 2.087567448842649e-09, -1.1357101814847948e-11);
  T sine = fma(r * z, odd, r), cosine = fma(z, even, 1.0);
  return as_T(as_U(quadrant & 1 ? cosine : sine) ^ (quadrant >> 1 << (BITS - 1)));
}

T v_sin(T x)
{
  U quadrant;
  T r = v_angle_reduced(fabs(x), &quadrant);
  return v_sine(r, quadrant) * copysign(1.0, x);
}

T v_cos(T x)
{
  U quadrant;
  T r = v_angle_reduced(fabs(x), &quadrant);
  return v_sine(r, quadrant + 1);
}

T v_tan(T x)
{
  U quadrant;
  T r = v_angle_reduced(fabs(x), &quadrant);
  return v_sine(r, quadrant) / v_sine(r, quadrant + 1) * copysign(1.0, x);
}

T v_atan2(T y, T x)
{
  T across = fabs(x), up = fabs(y);
  bool is_steep = up > across;
  T t = (is_steep ? across : up) / (is_steep ? up : across);
  // Zero over zero, and infinity over infinity.
  t = up == across ? (up == 0 ? 0.0 : 1.0) : t;
  T z = t * t;
  T series = POLYNOMIAL(z;
    -0.33333144, 0.19993566, -0.14209399, 0.10659566, -0.075386465, 0.043053366, -0.016271403,
    0.002896782;
    -0.3333333333333305, 0.19999999999948692, -0.14285714282430603, 0.11111111003070195,
    -0.09090906936789253, 0.07692279100140803, -0.06666398235336478, 0.05880494215121533,
    -0.05253372740204917, 0.047218377827638054, -0.042179326019381215, 0.036616927426597876,
    -0.029864802868332926, 0.02193745271999353, -0.013856385748353765, 0.007165514589975707,
    -0.0028690958167492484, 0.00082577409857579, -0.0001509669088532969, 1.3106194468563715e-05);
  T angle = fma(t * z, series, t);
  bool is_behind = as_S(x) < 0;
  T turns = is_steep ? 1.0 : is_behind ? 2.0 : 0.0;
  angle = is_steep != is_behind ? -angle : angle;
  angle = fma(turns, EITHER(-4.371139e-08; 6.123233995736766e-17), angle);
  angle = fma(turns, EITHER(1.5707964; 1.5707963267948966), angle);
  // So that 4*atan(1.0) is pi.
  T diagonal = (is_behind ? 3 : 1) * EITHER(0.7853982; 0.7853981633974483);
  return copysign(t == 1 ? diagonal : angle, y);
}

T v_atan(T x)
{
  return v_atan2(x, 1.0);
}

T v_asin(T x)
{
  return v_atan2(x, sqrt(fma(-x, x, 1.0)));
}

T v_acos(T x)
{
  return v_atan2(sqrt(fma(-x, x, 1.0)), x);
}

T v_hypot(T x, T y)
{
  T across = fabs(x), up = fabs(y), sum = across + up;
  // Powers of two that keep the squares in range.
  T large = EITHER(1.2379401e+27; 4.149515568880993e+180), small = 1 / large;
  bool is_large = sum > EITHER(1.0e15; 1.0e150), is_small = sum < EITHER(1.0e-12; 1.0e-140);
  T scale = is_large ? small : is_small ? large : 1, a = across * scale, b = up * scale;
  T result = sqrt(fma(a, a, b * b)) * (is_large ? large : is_small ? small : 1);
  return (across == (T)INFINITY) | (up == (T)INFINITY) ? (T)INFINITY : result;
}

// The exception: a huge quotient goes to the driver, so this is quick but is not vectorised.
T v_fmod(T x, T y)
{
  T size = fabs(x), period = fabs(y), quotient = trunc(size / period);
  if (!(quotient < EITHER(1.0e6; 1.0e15) && period < (T)INFINITY)) return fmod(x, y);
  // The division may have rounded up to a whole number.
  T rest = fma(-quotient, period, size);
  return copysign(rest < 0 ? rest + period : rest, x);
}

// An integer that is ordered as x is, with NaN above everything.
S v_rank(T x)
{
  S bits = as_S(x != x ? fabs(x) : x);
  return bits < 0 ? bits ^ (S)(~(U)0 >> 1) : bits;
}

T v_unrank(S rank)
{
  return as_T(rank < 0 ? rank ^ (S)(~(U)0 >> 1) : rank);
}
